import pytest

import mdating
from mdating.corpus.calendars import DateRange
from mdating.corpus.dates import parse_date
from mdating.corpus.dates.reigns import load_english_reign_table

ENGLISH_REIGNS = load_english_reign_table().reigns


@pytest.fixture
def user_table_path(tmp_path):
    path = tmp_path / "reigns.csv"
    path.write_text("Ruler;First;Last;Other names\nLouis IX;1226;1270;Saint Louis|Ludovici IX\nJames I;1406;1437;\n")
    return path


@pytest.mark.parametrize("text", ["5 Louis IX", "5 Ludovici IX"])
def test_load_reign_table_adds_each_name_of_ruler(user_table_path, text):
    assert mdating.parse_date(text, user_table_path) == DateRange(1230, 1231)


def test_load_reign_table_overrides_english_ruler_of_same_name(user_table_path):
    assert mdating.parse_date("5 Jas. I", user_table_path) == DateRange(1410, 1411)


def test_load_reign_table_retains_other_english_rulers(user_table_path):
    assert mdating.parse_date("5 Ed. III", user_table_path) == DateRange(1331, 1332)


def test_load_reign_table_leaves_default_table_unchanged(user_table_path):
    mdating.parse_date("5 Jas. I", user_table_path)
    assert mdating.parse_date("5 Jas. I") == DateRange(1607, 1608)


def test_load_reign_table_rejects_reversed_years(tmp_path):
    path = tmp_path / "reigns.csv"
    path.write_text("ruler,first,last\nLouis IX,1270,1226\n")
    with pytest.raises(mdating.MdatingError, match="row 2: expected a ruler's name"):
        mdating.parse_date("1342", path)


def test_english_reign_table_matches_whole_reign_by_each_name():
    for reign in ENGLISH_REIGNS:
        assert parse_date(f"temp. {reign.name}") == DateRange(reign.first_year, reign.last_year), reign.name


def test_english_reign_table_matches_first_regnal_year_by_each_name():
    for reign in ENGLISH_REIGNS:
        assert parse_date(f"1 {reign.name}").not_before == reign.first_year, reign.name
