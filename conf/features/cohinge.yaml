# @package features.cohinge
kind: cohinge
leg: 7
distance: 7  # between the two hinges
bins: 10
metric: steps  # of distance: steps along the contour, or manhattan
