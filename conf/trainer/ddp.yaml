# Every GPU of every node. With no GPU, set trainer.devices to get that many CPU ranks.
defaults:
  - default
  - _self_

devices: auto
