import pytest

from mdating.errors import MdatingError
from mdating.evaluation.breakdown_columns import resolve_breakdown_columns
from tests.helpers.evaluation_data import make_entry

ENTRIES = [make_entry(columns={"genre": "law", "title": "Decretum"})]


def test_resolve_breakdown_columns_ignores_case_and_whitespace():
    assert resolve_breakdown_columns([" Title"], ENTRIES) == ["title"]


def test_resolve_breakdown_columns_lists_alternatives_to_unknown_column():
    with pytest.raises(MdatingError, match=r"no catalogue column 'script'.*genre, title"):
        resolve_breakdown_columns(["script"], ENTRIES)


def test_resolve_breakdown_columns_reports_missing_catalogue():
    with pytest.raises(MdatingError, match="the corpus has no catalogue"):
        resolve_breakdown_columns(["genre"], [make_entry()])
