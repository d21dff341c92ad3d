# @package _global_
# Koopmans et al. (2023) on the Medieval Paleographical Scale: elastic morphing and linear SVMs.
defaults:
  - override /estimator: svm
  - override /paper_protocol: mps_${protocol}

name: mps_augmentation
ink: {binarizer: otsu, extent: page, line_pitch: null, scale_by: lines, enhance: false, survey: false}
views: [quadhinge]
augmentation: {copies: 3, limit: null, stage: before, zoom: 1.0, boldness: 0.0, degrade: false}
split: {folds: 10, holdout: true}
validation: {folds: 10, seeds: 6, measure: mae}
compare:
  paper: augmentation
  views: [junclets, tcc, deltahinge, quadhinge, cohinge, hinge]
