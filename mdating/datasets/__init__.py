"""Corpora as torch datasets, in the manner of `torchvision.datasets`."""

from mdating.datasets.collate import PageBatch, collate_pages
from mdating.datasets.manuscripts import ManuscriptDataset
from mdating.datasets.published import KERTAS, MPS

__all__ = ["KERTAS", "MPS", "ManuscriptDataset", "PageBatch", "collate_pages"]
