"""Generated pages, whose file names give their dates as in the MPS corpus."""

from collections.abc import Sequence
from pathlib import Path

import torch

from benchmarks.page_sample import PageSample
from mdating.corpus.pages import list_pages
from mdating.corpus.synthetic.handwriting import generate_page

#: The Medieval Paleographic Scale (MPS) corpus has a key year (a class label) every 25 years from 1300 to 1550.
KEY_YEAR_COUNT = 11
_FIRST_KEY_YEAR = 1300
_KEY_YEAR_STEP = 25


def write_page(output_directory: Path, page_index: int, *, size: tuple[int, int]) -> Path:
    """Generate a page and save it as a JPEG file.

    Args:
        output_directory: An existing directory.
        page_index: Selects the writer and the date. Successive pages cycle through the key years.
        size: The page's (width, height) in pixels.

    Returns:
        The path of the file.
    """
    key_year_index = page_index % KEY_YEAR_COUNT
    key_year = _FIRST_KEY_YEAR + _KEY_YEAR_STEP * key_year_index
    path = output_directory / f"MPS{key_year}_{page_index:04}.jpg"
    image = generate_page(age=key_year_index / (KEY_YEAR_COUNT - 1), writer=page_index, seed=0, size=size)
    image.save(path, quality=88)
    return path


def load_page_sample(page_paths: Sequence[Path]) -> PageSample:
    """Make a sample of all given pages, on the CPU.

    Args:
        page_paths: Image files in one directory.

    Returns:
        The sample.
    """
    return PageSample(
        corpus_directory=page_paths[0].parent,
        corpus_pages=list_pages(page_paths),
        page_count=len(page_paths),
        device=torch.device("cpu"),
    )
