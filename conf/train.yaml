# The settings that no group chooses are explained in src/fsldep/runtime/settings.py.
defaults:
  - from_class/TrainSettings@_here_
  - common
  - _self_
  - model: depmatrix
  - data: sample
  - fewshot: all
  - trainer: default
  - callbacks: null
  - logger: csv
  - experiment: null
  - sweep: null

callbacks: {}  # Lightning's, by name
