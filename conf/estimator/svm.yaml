# @package _global_
estimator: svm
svm:
  C: [0.0078125, 0.015625, 0.03125, 0.0625, 0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024]
  strategy: one_against_all  # or one_against_one
  kernel: linear  # linear, rbf or poly
  degree: 3
  landmarks: 6000
  tolerance: 0.0001  # libsvm's tol
