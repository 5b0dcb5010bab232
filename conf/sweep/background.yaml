# @package _global_
# python train.py model=MODEL data=wiki38m sweep=background
defaults:
  - _optuna
  - override /fewshot: alacarte

objective: dev/alacarte/mean_margin

evaluation:
  every_n_epochs: 0

hydra:
  sweeper:
    params:
      model.subsample: tag(log, interval(1e-5, 1e-3))
      model.rate: tag(log, interval(0.05, 0.5))
      model.negatives: range(5, 30)
