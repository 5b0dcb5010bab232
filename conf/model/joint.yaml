# Its settings are explained in src/fsldep/models/skipgram.py and kernel_model.py.
defaults:
  - /from_class/Joint@_here_
  - _self_

_target_: fsldep.models.Joint
