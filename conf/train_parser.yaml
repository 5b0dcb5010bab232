# The settings that no group chooses are explained in src/fsldep/runtime/settings.py.
defaults:
  - from_class/ParserSettings@_here_
  - _folder
  - _self_
  - trainer: default  # only its device, progress settings and tools count
  - logger: csv
