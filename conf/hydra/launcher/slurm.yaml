# Run each job as a task of a Slurm array. Set hydra.launcher.partition and gpus_per_node to suit the cluster,
# and cache_dir to a directory that all nodes can access.
defaults:
  - submitit_slurm

name: mdating
timeout_min: 120
cpus_per_task: 4
mem_gb: 16
array_parallelism: 32
