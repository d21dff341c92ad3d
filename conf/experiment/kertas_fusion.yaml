# @package _global_
# Adam et al. (2022): hierarchical fusion of four views by joint sparse coding.
defaults:
  - override /estimator: fusion

name: kertas_fusion
data: {hijri_folders: true}
ink: {binarizer: sauvola, line_pitch: 40, scale_by: lines, enhance: false, survey: false}
views: [gabor, edge_hinge, hog, resnet18]
augmentation: {copies: 0, degrade: false}
split: {holdout: true}
validation: {folds: 3, likeness: edge_hinge}
compare: {paper: fusion}
