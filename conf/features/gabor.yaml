# @package features.gabor
kind: gabor
frequencies: [0.35, 0.25, 0.177, 0.125, 0.088, 0.0625]  # cycles per pixel
orientations: 8
tiles: 8  # text tiles of 224 x 224 pixels per page
