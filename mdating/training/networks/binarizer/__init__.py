"""Training of the binarizer, on pages with ground-truth ink masks."""
