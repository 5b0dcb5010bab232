# Any other argument of Lightning's Trainer can be added, as in +trainer.max_time=00:01:00:00.
_target_: lightning.Trainer
accelerator: auto
devices: 1
max_epochs: 10
max_steps: -1
log_every_n_steps: 1
enable_progress_bar: true
enable_checkpointing: true
