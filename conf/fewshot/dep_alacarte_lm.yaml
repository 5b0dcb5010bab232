# Its settings are explained in src/fsldep/fewshot/language/joint.py.
defaults:
  - /from_class/LanguageALaCarte@dep_alacarte_lm
  - _self_

dep_alacarte_lm:
  _target_: fsldep.fewshot.language.LanguageALaCarte
