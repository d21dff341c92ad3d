import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mdating.evaluation.holdouts import select_first_pages, select_random_pages


def test_select_random_pages_takes_tenth_of_mps():
    assert select_random_pages(torch.arange(3267), fraction=0.1, seed=0).sum() == 327


def test_select_random_pages_selects_each_page_equally_often():
    masks = torch.stack([select_random_pages(torch.arange(10), fraction=0.3, seed=seed) for seed in range(500)])

    assert masks.float().mean(0).tolist() == pytest.approx([0.3] * 10, abs=0.07)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=30), st.integers(0, 9))
def test_select_random_pages_divides_no_group(group_ids, seed):
    groups = torch.tensor(group_ids)

    mask = select_random_pages(groups, fraction=0.2, seed=seed)

    assert mask.any()
    assert set(groups[mask].tolist()).isdisjoint(groups[~mask].tolist())


def test_select_first_pages_gives_test_set_of_eaa():
    classes = torch.tensor([0] * 12 + [1] * 11 + [2] * 5)

    mask = select_first_pages(classes, torch.arange(28), fraction=1 / 6)

    assert mask.nonzero()[:, 0].tolist() == [0, 1, 12, 13, 23]
