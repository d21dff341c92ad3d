import pytest
import torch

from mdating.inference.novelty_detection import (
    compute_novelty_threshold,
    compute_sampling_noise,
    find_known_scripts,
    find_script_refusal,
)
from mdating.inference.remarks import Remark, RemarkKind


def test_find_known_scripts_omits_rare_scripts():
    assert find_known_scripts(["Arabic"] * 40 + ["print"] * 5 + ["Latin"]) == ["Arabic", "print"]


def test_find_known_scripts_omits_unanalyzed_pages():
    assert find_known_scripts(["Arabic", ""]) == ["Arabic"]


@pytest.mark.parametrize(
    ("script_probabilities", "known_scripts", "expected"),
    [
        ({"Arabic": 0.95, "Latin": 0.05, "print": 0.9}, ["Arabic", "print"], None),
        (
            {"Arabic": 0.05, "Latin": 0.95, "print": 0.1},
            ["Arabic", "print"],
            Remark(RemarkKind.FOREIGN_SCRIPT, "Latin script"),
        ),
        ({"Arabic": 0.6, "Latin": 0.2, "Greek": 0.2}, ["Arabic", "print"], Remark(RemarkKind.UNRECOGNIZED_SCRIPT)),
        ({"Arabic": 0.05, "other": 0.95}, ["Arabic"], Remark(RemarkKind.UNRECOGNIZED_SCRIPT)),
        ({"Arabic": 1.0, "print": 1.0}, ["Arabic"], Remark(RemarkKind.FOREIGN_SCRIPT, "print")),
        ({"Latin": 1.0}, [], None),
        ({}, ["Arabic", "print"], None),
    ],
)
def test_find_script_refusal_names_only_unknown_scripts(script_probabilities, known_scripts, expected):
    assert find_script_refusal(script_probabilities, known_scripts) == expected


@pytest.mark.parametrize(("letter_count", "expected"), [(5000.0, 0), (600.0, 0), (300.0, 1), (0.0, 30)])
def test_compute_sampling_noise_returns_clamped_excess_variance(letter_count, expected):
    assert compute_sampling_noise(torch.tensor([letter_count])).tolist() == [expected]


@pytest.mark.parametrize(("page_count", "expected"), [(200, 196), (8, 1.25 * 8)])
def test_compute_novelty_threshold_returns_quantile_or_margin_above_maximum(page_count, expected):
    assert compute_novelty_threshold(torch.arange(page_count, 0, -1.0)) == expected
