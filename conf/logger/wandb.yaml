_target_: lightning.pytorch.loggers.WandbLogger
project: fsldep
entity: null
name: null
group: null  # null: a sweep's jobs are grouped by its folder
tags: []
offline: false
