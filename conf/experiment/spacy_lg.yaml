# @package _global_
# Every method on en_core_web_lg's frozen vectors, with short fits on wiki38m.
defaults:
  - override /model: depmatrix
  - override /data: wiki38m
  - override /benchmark: [dn, chimera, crw]
  - override /fewshot:
      - additive
      - dep_additive
      - dm_additive
      - alacarte
      - neural_alacarte
      - form_context
      - dep_alacarte
      - dep_alacarte_spelling

pretrained:
  vectors: spacy:en_core_web_lg
  freeze: true

trainer:
  max_epochs: 1
  enable_checkpointing: false

fewshot:
  alacarte: &short
    fit:
      epochs: 0.4
  neural_alacarte: *short
  form_context: *short
  dep_alacarte: *short
  dep_alacarte_spelling: *short

evaluation:
  dev: false
  crw_sentences: 31
