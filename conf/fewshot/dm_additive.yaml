# Its settings are explained in src/fsldep/fewshot/additive.py.
defaults:
  - /from_class/MatrixAdditive@dm_additive
  - _self_

dm_additive:
  _target_: fsldep.fewshot.MatrixAdditive
