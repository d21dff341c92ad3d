# @package features.resnet18
kind: resnet18
layer: 3
tiles: 8
weights: null  # a directory with model.safetensors; null: from Hugging Face
