# Its settings are explained in src/fsldep/fewshot/learned/dep_alacarte.py.
defaults:
  - /from_class/NoParseALaCarte@dep_alacarte_no_parse
  - _self_

dep_alacarte_no_parse:
  _target_: fsldep.fewshot.learned.NoParseALaCarte
