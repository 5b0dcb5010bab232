# data.parser is the teacher, by default en_core_web_sm, and sets the language. The treebank is its output.
defaults:
  - train_parser
  - benchmark: null  # ignored; a corpus may choose some
  - data: files
  - _self_

tokens: 2000000  # of the corpus's first; null takes all
plain_share: 0.3  # of the sentences are learned in lower case, and half of those without punctuation

tagger:
  fit:
    epochs: 2
    batch_size: 1024
    dropout: 0.1

parser:
  fit:
    epochs: 2
    dropout: 0
