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
  parser: en_core_web_sm
  language: null
  workers: null
  gpus: 0
  scheduler: null
  lowercase: true
  min_count: 1
  exclude_words: null
  heldout_words: 4
  block_tokens: 1000
  loaders: null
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
  every_n_epochs: 1
  fit_each_time:
  - alacarte
seed: 0
callbacks: {}
pretrained:
  vectors: null
  freeze: false
  keep: false
  limit: null
  allow_pickle: false
example: null
out: training_stopped
model:
  dim: 4
  negatives: 15
  subsample: null
  rate: 0.2
  adagrad: rowwise
  backend: auto
  tile_size: 128
  shared_negatives: 32
  batch_size: null
  threads: 1
  _target_: fsldep.models.DependencyMatrix
  tied: true
  relation: full
  fixed_signs: false
  matrix_rate: null
fewshot:
  additive:
    _target_: fsldep.fewshot.Additive
    threshold: 0.0001
    window: null
    negatives: 0.75
    vectors: target
    pooling: sum
  dep_additive:
    _target_: fsldep.fewshot.DependencyAdditive
    floor: 0.25
    threshold: 0.0001
    window: null
    negatives: 0.75
    vectors: target
    pooling: sum
  dm_additive:
    _target_: fsldep.fewshot.MatrixAdditive
    max_path: 3
    renormalise: true
    decay: 0.5
    threshold: 0.0001
    window: null
    negatives: 0.75
    vectors: target
    pooling: sum
  skip_unsupported: true
trainer:
  _target_: lightning.Trainer
  accelerator: cpu
  devices: 1
  num_nodes: null
  max_epochs: 2
  max_steps: -1
  log_every_n_steps: 10
  enable_progress_bar: true
  enable_checkpointing: true
logger:
  _target_: lightning.pytorch.loggers.CSVLogger
  name: logs
  version: ''
