"""Downloads of real corpora: MPS from Zenodo, and the shipped model's training pages from their sources."""
