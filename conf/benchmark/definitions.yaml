# Your own words with their definitions, which are scored as DN's are.
# Its settings are explained in src/fsldep/evaluation/benchmarks/definitions.py.
defaults:
  - /from_class/Definitions@definitions
  - _self_

definitions:
  _target_: fsldep.evaluation.benchmarks.Definitions
