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
out: trained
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
  dep_additive:
    _target_: fsldep.fewshot.DependencyAdditive
    floor: 0.25
    threshold: 0.0001
    window: null
    negatives: 0.75
    vectors: target
    pooling: sum
  alacarte:
    fit:
      epochs: 1
      min_steps: 0
      min_count: 10
      count_power: 0
      sentences: 16
      batch_words: 64
      rate: 0.003
      weight_decay: 0.05
      word_dropout: 0
      arc_noise: 0
      subject_boost: 0
      pool_words: 0
      pool_share: 0.3
      renaming: 0
    _target_: fsldep.fewshot.learned.ALaCarte
    window: 14
    threshold: 0.00081
    ridge: 0.0034
  dep_alacarte:
    fit:
      epochs: 4
      min_steps: 0
      min_count: 10
      count_power: 0.83
      sentences: 8
      batch_words: 64
      rate: 0.003
      weight_decay: 0.05
      word_dropout: 0.2
      arc_noise: 0.18
      subject_boost: 7.8
      pool_words: 0
      pool_share: 0.3
      renaming: 0
    _target_: fsldep.fewshot.learned.DependencyALaCarte
    parse: true
    spelling: false
    wary: false
    anchor: 0
    width: 6
    hidden: 4
    layers: 1
    heads: 1
    decoder: 4
    map_scale: 0.1
    temperature: 0.046
    closeness: 0.17
    near_rivals: 0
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
