# Its settings are explained in src/fsldep/fewshot/learned/alacarte.py.
defaults:
  - /from_class/ALaCarte@alacarte
  - _self_

alacarte:
  _target_: fsldep.fewshot.learned.ALaCarte
