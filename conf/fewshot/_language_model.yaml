# The settings of every method that uses a language model.
model: distilbert/distilbert-base-uncased  # any masked language model, by name or by folder
precision: auto  # or float32, bfloat16, int8 (on a CPU); auto takes the fastest that stays close to float32
reach: 25  # the model reads so many tokens on each side of the slot
