# @package features.zonehinge
kind: zonehinge
legs: [5, 10, 15]
bins: 12
bends: 3
