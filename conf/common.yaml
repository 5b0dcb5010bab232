# What train.yaml and evaluate.yaml share.
defaults:
  - _folder
  - _self_
  - benchmark: [dn, chimera, crw, similarity, heldout]

objective: null  # the dev/ score that a job hands to Hydra's sweeper

checkpoint:  # besides on SIGTERM or Ctrl-C and, for a background model, after each epoch
  minutes: 10
  steps: null

benchmark: {}

evaluation:
  benchmarks: ${oc.dict.keys:benchmark}  # or a list, which then decides what runs
  test: true  # score the test splits; sweeps do not
  dev: true  # also score the development splits, under dev/
  crw_sentences: 255  # used for each rare word; 2n - 1 give scores up to n sentences
  crw_dev_sentences: 63
  crw_draws: 20
  disguise: true  # parse DN and CRW with a made-up noun in the target's place, which tells nothing
