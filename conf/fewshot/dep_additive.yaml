dep_additive:
  _target_: fsldep.fewshot.DependencyAdditive
  floor: 0.25  # Eq. 8's weight is floor + 1/d
  # The rest are as in additive.yaml.
  threshold: 1.0e-4
  window: null
  negatives: 0.75
  vectors: target
  pooling: sum
