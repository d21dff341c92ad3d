"""Presentation of predicted dates, shared by `mdating predict` and the workbench."""
