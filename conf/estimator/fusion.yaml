# @package _global_
estimator: fusion
fusion:
  hierarchy: a5  # a1 to a5, concatenated, search, or nested lists such as [[gabor,hog],resnet18]
  supervised: true
  lam: [0.005, 0.01, 0.015, 0.02, 0.025]  # sparsity penalty
  atoms_per_class: 4
  components: 48  # principal components per view
  whitening: 0.5
  epochs: 5  # of unsupervised dictionary learning
  steps: 8  # of supervised dictionary learning
  rate: 0.1  # learning rate of the supervised steps
  ridge: 0.001  # L2 penalty of the classifiers
  seed: ${seed}
