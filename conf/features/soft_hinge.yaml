# @package features.soft_hinge
kind: soft_hinge
leg: 7  # contour steps
bins: 23
softness: 0.25  # the fraction of each bin over which an angle's weight moves to the next bin
