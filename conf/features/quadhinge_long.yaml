# @package features.quadhinge_long
kind: quadhinge
legs: [20, 30]  # contour steps; at a line pitch of 40, a leg spans a whole stroke
bins: 12
bends: 6
arc: euclidean
