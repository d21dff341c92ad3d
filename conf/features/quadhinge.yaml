# @package features.quadhinge
kind: quadhinge
legs: [5, 10, 15]
bins: 12
bends: 6  # bins of chord over arc length
arc: euclidean
