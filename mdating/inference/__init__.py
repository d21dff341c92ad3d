"""Inference with a trained model: the model file, calibration, novelty detection, results and volumes."""
