"""Corpora of dated pages: reading their images and labels, validating them, and generating a synthetic one."""
