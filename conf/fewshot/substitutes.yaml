defaults:
  - _language_model@substitutes
  - _self_

substitutes:
  _target_: fsldep.fewshot.language.Substitutes
  rarity: 0.7  # a word with probability p and frequency rank r weighs (p r^rarity)^(1/temperature)
  temperature: 1.5
  centring: 0.5  # this share of the mean of all the model's words is taken away
