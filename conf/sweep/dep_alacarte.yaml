# @package _global_
# python evaluate.py space=RUN/space sweep=dep_alacarte
defaults:
  - _optuna
  - override /fewshot: dep_alacarte

objective: dev/dep_alacarte/mean_margin

fewshot:
  dep_alacarte:
    fit:
      epochs: 0.4  # a trial is a short fit

hydra:
  sweeper:
    params:
      fewshot.dep_alacarte.temperature: interval(0.04, 0.12)
      fewshot.dep_alacarte.closeness: interval(0, 2)
      fewshot.dep_alacarte.map_scale: tag(log, interval(0.1, 1))
      fewshot.dep_alacarte.fit.count_power: interval(0, 1)
      fewshot.dep_alacarte.fit.subject_boost: interval(0, 10)
      fewshot.dep_alacarte.fit.arc_noise: interval(0.02, 0.2)
      fewshot.dep_alacarte.fit.word_dropout: interval(0, 0.2)
