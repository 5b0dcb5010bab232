dm_additive:
  _target_: fsldep.fewshot.MatrixAdditive
  max_path: 3  # words more arcs away are left out; null keeps all
  renormalise: true  # each product gets its vector's length again
  decay: 0.5  # a word d arcs away weighs 1/d^decay
  # The rest are as in additive.yaml.
  threshold: 1.0e-4
  window: null
  negatives: 0.75
  vectors: target
  pooling: sum
