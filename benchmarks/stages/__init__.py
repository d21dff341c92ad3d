"""The stages of `python -m benchmarks`. Each times one algorithm of mdating against its peers in `peers`."""
