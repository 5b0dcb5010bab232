defaults:
  - _shared
  - _self_

_target_: fsldep.models.DependencyMatrix
tied: true  # one vector for each word (Eq. 9); false gives two (Eq. 2)
matrix_rate: 0.025  # element-wise Adagrad's, for matrices
