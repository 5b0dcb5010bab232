# Its settings are explained in src/fsldep/fewshot/learned/alacarte.py.
defaults:
  - /from_class/FormContext@form_context
  - _self_

form_context:
  _target_: fsldep.fewshot.learned.FormContext
