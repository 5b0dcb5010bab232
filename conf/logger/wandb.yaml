_target_: lightning.pytorch.loggers.WandbLogger
project: fsldep
entity: null
name: null  # null: what a sweep varies, or else the model and the folder
job_type: null  # null: the command
group: null  # null: a sweep's jobs are grouped by its folder
tags: []  # besides the names of the model and the methods
offline: false
log_space: false  # whether the space is uploaded as an artifact
