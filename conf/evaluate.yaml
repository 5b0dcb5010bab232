defaults:
  - common
  - _self_
  - fewshot: all
  - logger: csv
  - experiment: null

space: null  # the folder `space` of a run

data:
  parser: null  # for the benchmarks' sentences; null: the one that the space names
