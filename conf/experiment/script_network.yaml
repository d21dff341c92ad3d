# @package _global_
# The recommended model with a newly trained script network: one per fold, and a final one on all pages.
name: script_network
network:
  steps: 4000
  last_factor: 3.5  # multiplies steps for the final network, which the model keeps
  batch: 32
  learning_rate: 0.02
  weight_decay: 0.02
  widths: [24, 48, 96]  # channels per stage
  pitch: 22  # distance between text lines in the network's input, in pixels
  checkpoint_every: 250  # steps; checkpoints are stored in cache_dir
  initial_weights: null  # to fine-tune: shipped, or a model file
