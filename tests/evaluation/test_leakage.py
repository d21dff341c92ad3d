from types import SimpleNamespace

import pytest

from mdating.corpus.calendars import DateRange
from mdating.evaluation.leakage import find_training_manuscripts
from mdating.inference.results import ReferencePage
from tests.helpers.evaluation_data import make_entry


@pytest.fixture
def model():
    references = [
        ReferencePage("book-0", "", 1, 1201, 1300, shelfmark="lat. 774", holder="Paris, BnF"),
        ReferencePage("book-1", "", 1, 1201, 1300, shelfmark="MS 210", holder="Avranches, Bibliothèque municipale"),
        ReferencePage("book-2", "", 1, 1201, 1300),
    ]
    return SimpleNamespace(
        calibrated_pipeline=SimpleNamespace(references=references), feature_pipeline=SimpleNamespace(views={})
    )


@pytest.mark.parametrize(
    ("manuscript", "columns"),
    [
        ("book-2", {}),
        ("Paris, BnF, Latin 774", {}),
        ("lat_0774", {}),
        ("7", {"shelfmark": "MS 210", "holder": "Avranches"}),
    ],
)
def test_find_training_manuscripts_matches_name_or_shelfmark(model, manuscript, columns):
    entry = make_entry(dates=DateRange(1250, 1250), manuscript=manuscript, columns=columns)

    assert find_training_manuscripts(model, [entry]) == {manuscript}


@pytest.mark.parametrize(
    ("manuscript", "year"),
    [("book-2", 1450), ("lat. 774", 1450), ("lat. 1774", 1250), ("fr. 774", 1250), ("Oxford, MS. Digby 210", 1250)],
)
def test_find_training_manuscripts_rejects_other_date_or_shelfmark(model, manuscript, year):
    entry = make_entry(dates=DateRange(year, year), manuscript=manuscript)

    assert find_training_manuscripts(model, [entry]) == set()
