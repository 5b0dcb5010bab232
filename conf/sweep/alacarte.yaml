# @package _global_
# python evaluate.py space=RUN/space sweep=alacarte
defaults:
  - _optuna
  - override /fewshot: alacarte

objective: dev/alacarte/mean_margin

hydra:
  sweeper:
    params:
      fewshot.alacarte.window: range(3, 15)
      fewshot.alacarte.threshold: tag(log, interval(3e-6, 1e-3))
      fewshot.alacarte.ridge: tag(log, interval(1e-4, 1))
      fewshot.alacarte.fit.sentences: choice(2, 4, 8, 16)
