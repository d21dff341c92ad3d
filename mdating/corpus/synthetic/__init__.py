"""Synthetic handwriting, and the built-in sample corpus that is made from it."""
