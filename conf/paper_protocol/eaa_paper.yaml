# @package _global_
# What protocol=paper adds to eaa_augmentation (Koopmans et al., Table 2 and Section 3.5.3).
defaults:
  - mps_paper

data:
  periods: [[-540, -400], [-400, -330], [-330, -66]]  # their medians are the paper's labels: 470, 365 and 198 BCE
split: {sampling: first}
validation: {codebook_folds: 4}
