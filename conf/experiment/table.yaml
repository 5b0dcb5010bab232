# @package _global_
# The paper's Table 1 with no leak: python train.py -m experiment=table model=... seed=0,1,2
defaults:
  - override /data: wiki38m

data:
  exclude_words: crw
  parse: true  # for Skip-Gram too, so that all models have the same sentences

evaluation:
  every_n_epochs: 0
