# @package _global_
# python evaluate.py space=RUN/space sweep=dep_additive
defaults:
  - _optuna
  - override /fewshot: dep_additive

objective: dev/dep_additive/mean_margin

hydra:
  sweeper:
    params:
      fewshot.dep_additive.threshold: tag(log, interval(1e-6, 1e-3))
      fewshot.dep_additive.negatives: interval(0, 2)
      fewshot.dep_additive.floor: interval(0, 1)
