additive:
  _target_: fsldep.fewshot.Additive
  threshold: 1.0e-4  # tau in Eq. 3; null weighs all frequencies alike
  window: null  # n in Eq. 4; null weighs all positions alike
  negatives: 0.75  # k in Eq. 7
  vectors: target  # or context, or both concatenated
  pooling: sum  # or mean, which changes the vector's length only
