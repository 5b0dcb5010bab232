# Its settings are explained in src/fsldep/models/depmatrix.py and kernel_model.py.
defaults:
  - /from_class/DependencyMatrix@_here_
  - _self_

_target_: fsldep.models.DependencyMatrix
