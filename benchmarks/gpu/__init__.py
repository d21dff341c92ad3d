"""Agreement and speed of a GPU against the CPU: `python -m benchmarks.gpu`."""
