out: parser_trained
resume: false
treebank:
  train: distilled/treebank/train.conllu
  dev: distilled/treebank/dev.conllu
  test: null
  encoding: utf-8
language: en
seed: 0
dim: 4
pretrained:
  vectors: null
  fewshot: null
  limit: null
  allow_pickle: false
tagger:
  window: 2
  combine: concatenate
  hidden: 8
  fit:
    epochs: 1
    batch_size: 512
    rate: 0.004
    l2: 1.0e-06
    dropout: 0.3
    word_dropout: 1
parser:
  hidden: 8
  fit:
    epochs: 1
    batch_size: 1024
    rate: 0.002
    l2: 1.0e-06
    dropout: 0.3
    word_dropout: 2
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
logger:
  _target_: lightning.pytorch.loggers.CSVLogger
  name: logs
  version: ''
