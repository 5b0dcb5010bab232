# Its settings are explained in src/fsldep/fewshot/language/substitutes.py.
defaults:
  - /from_class/Substitutes@substitutes
  - _self_

substitutes:
  _target_: fsldep.fewshot.language.Substitutes
