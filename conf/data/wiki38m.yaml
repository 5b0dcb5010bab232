# 38 million tokens of English Wikipedia: $FSLDEP_DATA/wiki38m, or else downloaded and parsed.
defaults:
  - files
  - _self_

builtin: wiki38m
parser: en_core_web_sm  # by which all published results were parsed
min_words: 8
min_count: 20
