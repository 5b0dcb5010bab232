# What train.yaml and evaluate.yaml share.
defaults:
  - _folder
  - _self_
  - benchmark: [dn, chimera, crw, similarity, heldout]

benchmark: {}

evaluation:
  benchmarks: ${oc.dict.keys:benchmark}  # or a list, which then decides what runs
