"""Layers, initialization, precision control and quantization for the networks."""
