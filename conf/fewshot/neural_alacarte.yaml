# Its settings are explained in src/fsldep/fewshot/learned/alacarte.py.
defaults:
  - /from_class/NeuralALaCarte@neural_alacarte
  - _self_

neural_alacarte:
  _target_: fsldep.fewshot.learned.NeuralALaCarte
