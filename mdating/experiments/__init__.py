"""Experiment configuration, jobs and sweeps. This is the only package that imports Hydra."""
