# Semantic change between 1810-1860 and 1960-2010. It is not downloaded.
# Its settings are explained in src/fsldep/evaluation/benchmarks/dwug.py.
defaults:
  - /from_class/WordUsageGraphs@dwug
  - _self_

dwug:
  _target_: fsldep.evaluation.benchmarks.WordUsageGraphs
