# @package features.backbone
kind: backbone
name: null  # a directory, a name in timm's list, or OWNER/NAME on Hugging Face
revision: null  # a commit hash, tag or branch on Hugging Face; null is the default branch
tiles: 8
size: 224  # height and width of a tile, in pixels of the preprocessed page
