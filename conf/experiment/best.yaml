# @package _global_
# The most accurate context-only recipe. With evaluate.py, only `fewshot` counts.
defaults:
  - override /model: joint
  - override /data: wiki38m
  - override /fewshot: dep_alacarte

data:
  exclude_words: crw

model:
  dim: 300

fewshot:
  dep_alacarte:
    temperature: 0.06  # softer than the sweep's default, which favours DN's ranks over CRW
    near_rivals: 0.2
    fit: &schedule
      count_power: 0.3
      word_dropout: 0.1
      pool_words: 12000
  dep_alacarte_no_parse:
    temperature: 0.06
    near_rivals: 0.2
    fit:
      <<: *schedule
      pool_words: 0  # which would only give it fewer sentences
  dep_alacarte_spelling:
    temperature: 0.06
    near_rivals: 0.2
    fit: *schedule

trainer:
  max_epochs: 12

evaluation:
  every_n_epochs: 0
