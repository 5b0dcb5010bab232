# Your own rated pairs of words, which test the space itself.
# Its settings are explained in src/fsldep/evaluation/benchmarks/pairs.py.
defaults:
  - /from_class/WordPairs@pairs
  - _self_

pairs:
  _target_: fsldep.evaluation.benchmarks.WordPairs
