"""Implementations of the stages with other libraries, each tuned to be as fast as that library allows."""
