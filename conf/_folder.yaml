# Where any run writes.
out: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}  # a sweep's jobs get 0/, 1/, ... under it

hydra:
  job:
    name: ${hydra.job.config_name}  # the command's, for --help and for SLURM
  run:
    dir: ${fsldep.expand_user:${out}}
  sweep:
    dir: ${fsldep.expand_user:${out}}
  callbacks:
    make_folder:
      _target_: fsldep.apps.jobs.MakeFolder
  output_subdir: null  # a run writes its resolved config.yaml itself
  job_logging:
    formatters:
      simple:
        format: "%(message)s"
    handlers:
      file:
        filename: ${hydra.runtime.output_dir}/run.log
        encoding: utf-8
        delay: true
