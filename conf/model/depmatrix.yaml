# Its settings are explained in src/fsldep/models/depmatrix.py and kernel_model.py.
defaults:
  - /from_class/DependencyMatrix@_here_
  - _self_

_target_: fsldep.models.DependencyMatrix
# experiment=paper serves every model, so it switches these two off from outside.
window: ${oc.select:printed_depmatrix.window,5}
fold_prepositions: ${oc.select:printed_depmatrix.fold_prepositions,true}
