"""Tensor operations that several packages share."""
