defaults:
  - _shared
  - _self_

_target_: fsldep.models.SkipGram
window: 5
tile_size: 256
