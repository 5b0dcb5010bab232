defaults:
  - _shared
  - _self_

_target_: fsldep.models.DependencyMatrix
tied: true  # one vector for each word (Eq. 9); false gives two (Eq. 2)
relation: full  # or diagonal, or block_diagonal (2 x 2 blocks)
fixed_signs: false  # with diagonal: half 1s and half -1s, never trained
matrix_rate: null  # element-wise Adagrad's; null: 0.025, or for full matrices at most 6/sqrt(tokens)
