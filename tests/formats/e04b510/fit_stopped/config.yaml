data:
  path: store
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
seed: null
refit: false
out: fit_stopped
fewshot:
  neural_alacarte:
    fit:
      epochs: 4
      min_steps: 0
      min_count: 10
      count_power: 0
      sentences: 8
      batch_words: 64
      rate: 0.001
      weight_decay: 0.05
      word_dropout: 0
      arc_noise: 0
      subject_boost: 0
      pool_words: 0
      pool_share: 0.3
      renaming: 0
    _target_: fsldep.fewshot.learned.NeuralALaCarte
    hidden: 4
    window: 14
    threshold: 0.00081
logger:
  _target_: lightning.pytorch.loggers.CSVLogger
  name: logs
  version: ''
