# @package _global_
# Train the binarizer on data.root/images and data.root/masks. The shipped weights used these settings.
name: binet
binet:
  steps: 15000
  batch: 8
  crop: 192  # pixels
  learning_rate: 0.004
  weight_decay: 0.03
  damaged_share: 0.75  # fraction of crops with synthetic degradation
  held_out_share: 0.1  # fraction of pages for validation, which selects the checkpoint
  checkpoint_every: 1000  # steps
  bfloat16: true  # used only if the device supports it natively
  initial_weights: null  # to fine-tune: shipped, or a weights file
  credit: ""  # attribution of the data, stored in the weights file
