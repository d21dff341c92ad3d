"""Hand-built predictions and volumes for tests of reports."""

import numpy as np

from mdating.inference.results import DateDistribution, Dating
from mdating.inference.volumes.pooling import Volume, VolumeUnit


def make_uniform_dating(first_year=1200, last_year=1399, *, file="leaf.jpg", page=1, status="ok", **fields):
    """Return a prediction that is uniformly distributed from `first_year` to `last_year`, both CE."""
    distribution = DateDistribution(np.array([first_year - 0.5, last_year + 0.5]), np.array([1.0]))
    return Dating(file, page, status, **fields).with_distribution(distribution)


def make_composite_volume(*, input_indices=(0, 1, 2, 3, 4)):
    """Return "book.pdf": a unit around 1250 whose second page disagrees, a blank page, and a unit around 1450."""
    pages = [
        make_uniform_dating(1200, 1299, file="book.pdf", page=1),
        make_uniform_dating(1300, 1399, file="book.pdf", page=2),
        Dating("book.pdf", 3, "no_text"),
        make_uniform_dating(1400, 1499, file="book.pdf", page=4),
        make_uniform_dating(1400, 1499, file="book.pdf", page=5),
    ]
    early_unit = VolumeUnit(
        number=1,
        extent="1 to 2",
        date=Dating("book.pdf", None, "ok", 1250, 1210, 1290),
        pages=pages[:2],
        page_indices=(0, 1),
        disagreeing_indices=(1,),
        used_page_count=2,
    )
    late_unit = VolumeUnit(
        number=2,
        extent="4 to 5",
        date=Dating("book.pdf", None, "ok", 1450, 1410, 1490),
        pages=pages[3:],
        page_indices=(3, 4),
        disagreeing_indices=(),
        used_page_count=2,
    )
    return Volume(
        date=Dating("book.pdf", None, "ok", None, 1210, 1490),
        pages=pages,
        input_indices=input_indices,
        disagreeing_indices=(1,),
        used_page_count=4,
        units=[early_unit, late_unit],
    )
