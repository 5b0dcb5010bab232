# Its settings are explained in src/fsldep/evaluation/benchmarks/heldout.py.
defaults:
  - /from_class/HeldoutWords@heldout
  - _self_

heldout:
  _target_: fsldep.evaluation.benchmarks.HeldoutWords
