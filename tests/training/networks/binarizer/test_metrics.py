import itertools
import math

import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score

from mdating.ink.binet.weights import BINET_WEIGHTS_PATH, load_binet
from mdating.training.networks.binarizer.dataset import read_masked_pages
from mdating.training.networks.binarizer.metrics import compute_drd, compute_f_measure, compute_psnr, score_binarizer
from tests.helpers.text_images import render_ink_coverage, to_page_tensor

HEIGHT = 45
WIDTH = 61
TARGET = render_ink_coverage(HEIGHT, WIDTH, font_size=20) > 0.5
PREDICTED = TARGET ^ (np.random.default_rng(0).random(TARGET.shape) < 0.05)
H_DIBCO_2016_WINNING_F_MEASURE = 87.6


def evaluate_metric(compute_metric, device):
    return compute_metric(to_page_tensor(PREDICTED, device), to_page_tensor(TARGET, device)).item()


def compute_reference_drd():
    offsets = [offset for offset in itertools.product(range(-2, 3), repeat=2) if offset != (0, 0)]
    total_weight = sum(1 / math.hypot(*offset) for offset in offsets)
    distortion = 0
    for y, x in np.argwhere(PREDICTED != TARGET):
        for dy, dx in offsets:
            is_inside = 0 <= y + dy < HEIGHT and 0 <= x + dx < WIDTH
            if is_inside and TARGET[y + dy, x + dx] != PREDICTED[y, x]:
                distortion += 1 / math.hypot(dy, dx) / total_weight
    block_corners = itertools.product(range(0, HEIGHT - 7, 8), range(0, WIDTH - 7, 8))
    mixed_block_count = sum(0 < TARGET[y : y + 8, x : x + 8].sum() < 64 for y, x in block_corners)
    return distortion / mixed_block_count


def test_compute_f_measure_matches_scikit_learn(device):
    assert evaluate_metric(compute_f_measure, device) == pytest.approx(
        100 * f1_score(TARGET.ravel(), PREDICTED.ravel())
    )


def test_compute_psnr_matches_definition(device):
    assert evaluate_metric(compute_psnr, device) == pytest.approx(10 * math.log10(1 / np.mean(PREDICTED != TARGET)))


def test_compute_drd_matches_definition(device):
    assert evaluate_metric(compute_drd, device) == pytest.approx(compute_reference_drd(), rel=1e-5)


@pytest.mark.parametrize(
    ("compute_metric", "expected"), [(compute_f_measure, 100), (compute_psnr, math.inf), (compute_drd, 0)]
)
def test_metrics_of_two_blank_masks_are_perfect(compute_metric, expected, device):
    blank = torch.zeros(1, 1, 3, 3, dtype=torch.bool, device=device)

    assert compute_metric(blank, blank).item() == expected


@pytest.mark.slow
@pytest.mark.real_data
def test_score_binarizer_of_shipped_weights_exceeds_h_dibco_2016_winner(real_data_directory):
    device = torch.device("cpu")
    pages = read_masked_pages(real_data_directory / "ink" / "test")

    scores = score_binarizer(load_binet(BINET_WEIGHTS_PATH, device=device).network, pages, device=device)

    assert scores.f_measure > H_DIBCO_2016_WINNING_F_MEASURE
