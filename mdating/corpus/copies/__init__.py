"""Recognizing the copies of a page: images that were saved again, rescaled or cropped."""
