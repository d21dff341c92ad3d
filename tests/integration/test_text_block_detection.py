"""Tests of the text blocks that `--each-region` dates, with the shipped page analysis network."""

import numpy as np
import pytest
import torch

from mdating.corpus.synthetic.handwriting import generate_page
from mdating.ink.page_analysis.text_blocks import find_text_blocks
from tests.helpers.glossed_page import make_glossed_page

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("quarter_turns", "column_axis"), [(0, 0), (1, 1)])
def test_find_text_blocks_splits_columns_at_narrow_ruled_gutter(quarter_turns, column_axis):
    column = np.array(generate_page(0.5, 77, 0).convert("L"))[160:900, 140:500]
    background = np.median(column)
    gutter = np.full((len(column), 20), background, np.uint8)
    gutter[:, 10] = 60
    page = np.pad(np.hstack([column, gutter, column]), 40, constant_values=background)
    page_width = page.shape[1]

    left_block, right_block = find_text_blocks(torch.from_numpy(np.rot90(page, -quarter_turns).copy())[None, None])

    left_block_end = np.concatenate(left_block)[:, column_axis].max() * page_width
    right_block_start = np.concatenate(right_block)[:, column_axis].min() * page_width
    assert [left_block_end, right_block_start] == pytest.approx([page_width / 2] * 2, abs=20)


def test_find_text_blocks_runs_on_device_of_input(device):
    grey = torch.from_numpy(np.array(make_glossed_page())).to(device)[None, None]
    assert len(find_text_blocks(grey)) == 2
