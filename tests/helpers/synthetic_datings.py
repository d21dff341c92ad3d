"""Results with Gaussian date distributions and writer embeddings, which need no model."""

from dataclasses import replace

import numpy as np

from mdating.inference.results import DateDistribution, Dating

BIN_WIDTH = 5
EDGES = np.arange(800.5, 2001, BIN_WIDTH)
EMBEDDING_SIZE = 24

# A letter stands for a writer. A and B are contemporaries, and the pages of u have the status `unfamiliar`.
YEAR_BY_WRITER = {"A": 1200, "B": 1200, "C": 1450, "S": 1700, "T": 1000, "u": 1600}
EMBEDDING_BY_WRITER = dict(zip(YEAR_BY_WRITER, 2 * np.eye(EMBEDDING_SIZE), strict=False))


def make_dating(year, *, std=50, page_number=1, status="ok", writer_embedding=None):
    """Make the result for a page of book.pdf, with a Gaussian distribution around `year`."""
    bin_centers = EDGES[1:] - BIN_WIDTH / 2
    densities = np.exp(-0.5 * ((bin_centers - year) / std) ** 2) + 1e-12
    dating = Dating("book.pdf", page_number, status, writer_embedding=writer_embedding)
    return dating.with_distribution(DateDistribution(EDGES, densities / densities.sum()))


def make_volume_pages(writers, *, seed=0):
    """Make one noisy result for each letter of `writers`. A `.` is a blank page."""
    generator = np.random.default_rng(seed)
    # With this noise, the expected squared distance between two pages of one writer is 1.
    embedding_std = (2 * EMBEDDING_SIZE) ** -0.5
    datings = []
    for page_number, writer in enumerate(writers, start=1):
        if writer == ".":
            datings.append(Dating("book.pdf", page_number, "no_text"))
            continue
        year = YEAR_BY_WRITER[writer] + generator.normal(0, 12)
        embedding = EMBEDDING_BY_WRITER[writer] + generator.normal(0, embedding_std, EMBEDDING_SIZE)
        status = "unfamiliar" if writer == "u" else "ok"
        datings.append(make_dating(year, page_number=page_number, status=status, writer_embedding=embedding))
    return datings


def make_two_hand_dating(left_year=1150, right_year=1650):
    """Make the result for a spread of two hands, whose right part is the larger one."""
    left_part = replace(make_dating(left_year), region="left", box=(0, 0, 400, 600))
    right_part = replace(make_dating(right_year), region="right", box=(400, 0, 500, 600))
    return make_dating(left_year).with_parts([left_part, right_part])
