"""Regions of a page: cropping to one, and reading them from ALTO and PAGE files."""
