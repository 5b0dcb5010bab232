# Its settings are explained in src/fsldep/models/skipgram.py and kernel_model.py.
defaults:
  - /from_class/DependencySkipGram@_here_
  - _self_

_target_: fsldep.models.DependencySkipGram
