# @package _global_
# Koopmans et al. (2023) on early Aramaic and Hebrew manuscripts.
defaults:
  - mps_augmentation
  - override /paper_protocol: eaa_${protocol}

name: eaa_augmentation
data:
  sample: {manuscripts: 28, pages: 1, years: [-540, -65]}
ink: {binarizer: binet}
views: [hinge]
augmentation: {copies: 15, limit: null}
split: {folds: 6}
validation: {folds: 4}
