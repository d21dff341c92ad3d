"""Training a dating model: model selection, calibration, cross-validation, and the networks' training loops."""
