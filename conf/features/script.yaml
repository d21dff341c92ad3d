# @package features.script
kind: script
tiles: 12  # tiles of four text lines per page
weights: null  # the model file whose network is used; null: the shipped model
