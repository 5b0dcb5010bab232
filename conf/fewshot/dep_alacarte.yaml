# Its settings are explained in src/fsldep/fewshot/learned/dep_alacarte.py.
defaults:
  - /from_class/DependencyALaCarte@dep_alacarte
  - _self_

dep_alacarte:
  _target_: fsldep.fewshot.learned.DependencyALaCarte
