# @package features.tcc
kind: tcc
distance: 7
metric: steps  # of distance: steps along the contour, or manhattan
