# @package _global_
# The recipe printed in Preda and Emerson 2022, section 5. With evaluate.py, only `fewshot` counts.
model:
  whitening: null
  dim: 100
  negatives: 15
  rate: 0.025
  adagrad: elementwise
  backend: torch
  batch_size: 5
  tile_size: 1  # so that every triple has its own 15 negatives
  shared_negatives: 15

printed_depmatrix:  # which learns from arcs alone
  window: null
  fold_prepositions: false

data:
  block_tokens: 2048

fewshot:
  additive: &printed
    threshold: 1.0e-6
    window: 5
    negatives: 15
    vectors: target
    whiten_sum: false
    pooling: sum
  dep_additive:
    <<: *printed
    floor: 1
  dm_additive:
    <<: *printed
    max_path: null
    renormalise: false
    decay: 0
