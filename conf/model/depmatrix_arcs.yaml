# depmatrix on the paper's triples, which are the arcs alone.
defaults:
  - depmatrix
  - _self_

window: null
fold_prepositions: false
