"""Robustness to distorted pages, print and foreign scripts: `python -m benchmarks.page_analysis`."""
