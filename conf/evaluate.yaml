# The settings that no group chooses are explained in src/fsldep/runtime/settings.py.
defaults:
  - from_class/EvaluateSettings@_here_
  - common
  - model: null  # ignored; an experiment may name one
  - data: files  # the corpus to fit on; with no path, the one that trained the space
  - _self_
  - fewshot: all
  - trainer: default  # for fitting, which takes its device, progress settings and tools
  - logger: csv
  - experiment: null
  - sweep: null

data:
  parser: null  # for the benchmarks' sentences; null: the one that the space names
