# @package _global_
# A first run, which `make train` starts. The sample is far too small to learn words' vectors, so
# this keeps spaCy's, with the fit that fsldep has for them, and learns only dependency matrices.
defaults:
  - override /model: depmatrix
  - override /data: sample
  - override /benchmark: [dn, chimera, similarity]
  - override /fewshot: [dep_additive, dm_additive, dep_alacarte]

pretrained:
  vectors: spacy:en_core_web_lg
  limit: 100000
  freeze: true
  keep: true

data:
  heldout_words: 0  # since that fit has learned from such words

trainer:
  max_epochs: 3
  enable_checkpointing: false

evaluation:
  every_n_epochs: 0
  dev: false

example: She tuned her ___ and played a slow sonata with the orchestra.
