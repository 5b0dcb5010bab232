# 38 million tokens of English Wikipedia: $FSLDEP_DATA/wiki38m, or else downloaded and parsed.
defaults:
  - files
  - _self_

builtin: wiki38m
min_words: 8
min_count: 20
