# Its settings are explained in src/fsldep/fewshot/additive.py.
defaults:
  - /from_class/DependencyAdditive@dep_additive
  - _self_

dep_additive:
  _target_: fsldep.fewshot.DependencyAdditive
