# Its settings are explained in src/fsldep/fewshot/language/dep_alacarte_lm.py.
defaults:
  - /from_class/LanguageALaCarte@dep_alacarte_lm
  - _self_

dep_alacarte_lm:
  _target_: fsldep.fewshot.language.LanguageALaCarte
