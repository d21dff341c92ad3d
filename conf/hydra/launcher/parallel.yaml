# Run jobs in parallel on this machine. With device=auto, each job locks a free GPU.
defaults:
  - joblib

n_jobs: ${mdating_jobs:}
