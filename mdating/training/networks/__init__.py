"""Training of mdating's three networks: the binarizer, the page analysis networks and the script network.

Each subpackage defines a `TrainingTask`. They share one training loop, one checkpoint format and one optimizer.
"""
