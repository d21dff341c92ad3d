"""Time and peak memory of the commands, the Python API and whole training runs: `python -m benchmarks.commands`."""
