"""The script network: handwriting features that are learned from dated pages.

This package applies a trained network. `mdating.training.networks.script` trains it.
"""
