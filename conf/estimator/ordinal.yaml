# @package _global_
estimator: ordinal
ordinal:
  ridge: [0.3, 0.1, 0.03, 0.01]  # the first value is kept unless another is better by over one standard error
  gamma: 0.25  # of the Gaussian kernel
  components: 768  # principal components per view
  invariance: 0  # a value such as 10 attenuates the directions in which a page differs from its copies
  landmarks: 3000
  apart: [script]  # views that get a separate kernel
