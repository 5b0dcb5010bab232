# Its settings are explained in src/fsldep/fewshot/learned/dep_alacarte.py.
defaults:
  - /from_class/SpellingALaCarte@dep_alacarte_spelling
  - _self_

dep_alacarte_spelling:
  _target_: fsldep.fewshot.learned.SpellingALaCarte
