# Your own corpus: give data.path. The settings are explained in src/fsldep/corpus/settings.py.
defaults:
  - /from_class/DataSettings@_here_
