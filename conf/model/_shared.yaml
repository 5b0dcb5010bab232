# For the config of your own subclass of KernelModel to include.
defaults:
  - /from_class/KernelModel@_here_
