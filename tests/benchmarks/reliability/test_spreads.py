from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from benchmarks.reliability.spreads import Layout, compose_spread, measure_detection
from mdating.corpus.calendars import DateRange
from mdating.corpus.pages import list_pages
from tests.helpers.synthetic_datings import make_dating, make_two_hand_dating


def make_entry(year, *, size=(20, 30)):
    return SimpleNamespace(page=list_pages(Image.new("L", size))[0], dates=DateRange(year, year))


@pytest.mark.parametrize(("axis", "expected_size"), [(0, (50, 60)), (1, (40, 120))])
def test_compose_spread_rescales_second_page(axis, expected_size):
    spread = compose_spread(Image.new("L", (40, 60), 0), Image.new("L", (10, 30), 255), Layout("test", axis, 0.5))

    assert spread.size == expected_size
    assert np.count_nonzero(np.asarray(spread) == 0) == 40 * 60


def test_measure_detection_counts_detections_and_misleading_dates():
    entries = [*map(make_entry, (1150, 1160, 1650, 1660)), make_entry(1900, size=(30, 20))]
    datings = iter([make_two_hand_dating(1150, 1400), make_dating(1160)])
    model = SimpleNamespace(predict=lambda image: [next(datings)])

    rates = [(rate.event_count, rate.sample_size) for rate in measure_detection(model, entries)]

    assert rates == [(1, 1), (0, 1), (1, 2), (1, 2)]
