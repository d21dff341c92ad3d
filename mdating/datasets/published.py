"""The datasets of the two papers: MPS and KERTAS."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image
from rich.console import Console

from mdating.corpus.corpus import Corpus
from mdating.corpus.downloads.download import run_download
from mdating.corpus.downloads.mps import MpsDownload
from mdating.corpus.downloads.zenodo import ZENODO_URL
from mdating.datasets.manuscripts import ManuscriptDataset
from mdating.errors import MdatingError


class MPS(ManuscriptDataset):
    """The Medieval Paleographical Scale (He et al.): charters in 11 key years from 1300 to 1550.

    The files are named like `MPS1300_0056.ppm`, in any subdirectories. Each date range is the key year ± 5.

    Args:
        root: The directory of the dataset.
        download: Whether to download the dataset from Zenodo, unless `root` has it. The terms are printed first.
        transform: A function that is applied to each PIL image.
        **options: The keyword arguments of `ManuscriptDataset`.

    Attributes:
        base_url: The URL of Zenodo. Set it on the class to use a mirror.

    Raises:
        MdatingError: If `root` does not contain the whole dataset, or the download fails.
    """

    base_url = ZENODO_URL

    def __init__(
        self,
        root: str | os.PathLike[str],
        download: bool = False,
        *,
        transform: Callable[[Image.Image], Any] | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(download, bool):
            raise TypeError(f"download must be a bool, got {download!r}. Pass a transform by keyword.")
        mps_download = MpsDownload(Path(root), base_url=self.base_url)
        if mps_download.is_unfinished or not mps_download.has_pages:
            if not download:
                raise MdatingError(
                    f"MPS is missing from {root}, or incomplete. Pass download=True to download it, "
                    "or use ManuscriptDataset for any other corpus."
                )
            run_download(mps_download, Console(stderr=True))
        super().__init__(root, transform, **options)
        _check_layout(self.corpus, "mps", description="MPS files, named like MPS1300_0056.ppm")


class KERTAS(ManuscriptDataset):
    """KERTAS (Adam et al. 2018): Arabic manuscript pages of 14 Hijri centuries. Its authors distribute it on request.

    The files are named `CCNNNN.jpg`, where `CC` is the century, or are in one directory per century. Each date range is
    that century in years CE. The names identify no manuscript, so each page is a group of its own.

    Args:
        root: The directory of the dataset.
        transform: A function that is applied to each PIL image.
        **options: The keyword arguments of `ManuscriptDataset`, except `hijri_folders`.

    Raises:
        MdatingError: If `root` does not contain the dataset.
    """

    def __init__(
        self, root: str | os.PathLike[str], transform: Callable[[Image.Image], Any] | None = None, **options: Any
    ) -> None:
        super().__init__(root, transform, hijri_folders=True, **options)
        _check_layout(self.corpus, "kertas", description="KERTAS files, named CCNNNN.jpg or in directories 1 to 14")


def _check_layout(corpus: Corpus, expected_layout: str, *, description: str) -> None:
    if corpus.layout != expected_layout:
        raise MdatingError(
            f"root must contain {description}, but {corpus.root} has the layout {corpus.layout!r}. "
            "Use ManuscriptDataset for any other corpus."
        )
