# @package features.junclets
kind: junclets
count: 1500  # maximum number of junctions per page
