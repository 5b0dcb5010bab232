data:
  path: null
  builtin: null
  dataset: null
  subset: null
  split: train
  revision: null
  format: auto
  encoding: utf-8
  column: text
  replace: []
  min_words: 1
  max_tokens: null
  parser: null
  language: null
  workers: null
  gpus: 0
  scheduler: null
  lowercase: true
  min_count: 5
  exclude_words: null
  heldout_words: 1000
  block_tokens: null
  loaders: null
trainer:
  _target_: lightning.Trainer
  accelerator: cpu
  devices: 1
  num_nodes: null
  max_epochs: 10
  max_steps: -1
  log_every_n_steps: 10
  enable_progress_bar: true
  enable_checkpointing: true
resume: false
objective: null
checkpoint:
  minutes: 10
  steps: null
benchmark:
  dn:
    _target_: fsldep.evaluation.benchmarks.DefinitionalNonce
  chimera:
    _target_: fsldep.evaluation.benchmarks.Chimera
  crw:
    _target_: fsldep.evaluation.benchmarks.ContextualRareWords
    sentences: 255
    dev_sentences: 63
    draws: 20
  similarity:
    _target_: fsldep.evaluation.benchmarks.Similarity
  heldout:
    _target_: fsldep.evaluation.benchmarks.HeldoutWords
evaluation:
  benchmarks:
  - heldout
  test: true
  dev: false
  crw_sentences: 255
  crw_dev_sentences: 63
  crw_draws: 20
  disguise: false
space: trained
limit: null
allow_pickle: false
seed: 1
refit: false
out: evaluated
fewshot:
  dep_additive:
    _target_: fsldep.fewshot.DependencyAdditive
    floor: 0.25
    threshold: 0.0001
    window: null
    negatives: 0.75
    vectors: target
    pooling: sum
logger:
  _target_: lightning.pytorch.loggers.CSVLogger
  name: logs
  version: ''
