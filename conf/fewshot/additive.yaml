# Its settings are explained in src/fsldep/fewshot/additive.py.
defaults:
  - /from_class/Additive@additive
  - _self_

additive:
  _target_: fsldep.fewshot.Additive
