"""Scoring predicted dates: metrics, data splits, significance tests, and comparisons between models."""
