# @package _global_
# What protocol=paper adds to mps_augmentation (Koopmans et al., Sections 3.3 and 3.5.3).
features:
  cohinge: {metric: manhattan}
  tcc: {metric: manhattan}
codebook: {epochs: 500}
split: {sampling: random}
validation: {codebook_folds: 10}
