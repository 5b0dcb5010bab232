# Every method that the space supports.
defaults:
  - additive
  - dep_additive
  - dm_additive
  - _self_

skip_unsupported: true
