import pytest

from mdating.corpus.calendars import DateRange, convert_hijri_century
from mdating.errors import MdatingError
from tests.helpers.catalogues import load_with_catalogue


@pytest.mark.parametrize(
    ("header", "first_cell", "second_cell", "expected"),
    [
        ("century", "13", "14", DateRange(1201, 1300)),
        ("Century (AH)", "7", "8", convert_hijri_century(7)),
        ("date_hijri", "800", "801", DateRange(1397, 1398, hijri=True)),
        ("Year BCE", "410", "380", DateRange(-410, -410)),
        ("date", "13", "140", DateRange(13, 13)),
    ],
)
def test_parse_row_date_infers_unit_and_era_from_column(corpus_root, header, first_cell, second_cell, expected):
    corpus = load_with_catalogue(corpus_root, f"file,{header}\nms/a.png,{first_cell}\nms/é b.png,{second_cell}\n")
    assert corpus.entries[0].dates == expected
    assert corpus.entries[0].date_text == first_cell
    assert corpus.is_hijri == expected.hijri


@pytest.mark.parametrize(("first_cell", "second_cell"), [("13", "14"), ("13", "14th c."), ("7 AH", "8 AH")])
def test_parse_row_date_rejects_small_number_without_unit(corpus_root, first_cell, second_cell):
    with pytest.raises(MdatingError, match=r"row 2: .*year or a century"):
        load_with_catalogue(corpus_root, f"file,date\nms/a.png,{first_cell}\nms/é b.png,{second_cell}\n")


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("date,calendar", "1363,Hijri-qamari", DateRange(1943, 1944, hijri=True)),
        ("date,calendar", "سنة 475,هجري", DateRange(1082, 1083, hijri=True)),
        ("date,calendar", "1363,#Gregorian", DateRange(1363, 1363)),
        ("date,calendar", "1363,", DateRange(1363, 1363)),
        ("date,calendar", "1612 CE,Armenian", DateRange(1612, 1612)),
        ("date,era", "410,BC", DateRange(-410, -410)),
        ("date,era", "1363,Mamluk", DateRange(1363, 1363)),
        ("Date (CE)", "سنة 475", DateRange(475, 475)),
        ("التاريخ الهجري", "475", DateRange(1082, 1083, hijri=True)),
        ("from,to,calendar", "800,809,AH", DateRange(1397, 1407, hijri=True)),
        ("date,from,to,calendar", "800,800,809,Hijri", DateRange(1397, 1407, hijri=True)),
        ("date,from,to,calendar", "800,1397,1398,Hijri", DateRange(1397, 1398, hijri=True)),
        ("date,from,to,calendar", "410,420,400,BCE", DateRange(-420, -400)),
        ("date,from,to,calendar", "1061,1611,1612,Armenian", DateRange(1611, 1612)),
        ("date,from,to", "24 Ed. III,1350,1351", DateRange(1350, 1351)),
        ("date,from,to", "5 Henry IV,1593,1594", DateRange(1593, 1594)),
        ("date,from,to", "in the abbot's day,1350,1351", DateRange(1350, 1351)),
        ("date,from,to", "#REF!,1350,1351", DateRange(1350, 1351)),
        ("date", "24 Ed. III", DateRange(1350, 1351)),
        ("date,from,to", "15th century,1450,", DateRange(1450, 1500)),
        ("date,from,to", "15th century,1300,", DateRange(1401, 1500)),
        ("date,notAfter", "15th century,1450", DateRange(1401, 1450)),
        ("date,from,to,calendar", "800-809,,805,Hijri", DateRange(1397, 1403, hijri=True)),
        ("date,from,to,calendar", "800-809,1400,,Hijri", DateRange(1400, 1407, hijri=True)),
        ("date,from", "1342,Petrarch", DateRange(1342, 1342)),
    ],
)
def test_parse_row_date_combines_date_bounds_and_calendar(corpus_root, header, cells, expected):
    (entry,) = load_with_catalogue(corpus_root, f"file,{header}\na.png,{cells}\n").entries
    assert entry.dates == expected


@pytest.mark.parametrize(
    ("header", "cells", "expected_message"),
    [
        ("date,calendar", "1061,Armenian", 'unknown calendar "Armenian"'),
        ("date,calendar", "1342,Hijri-shamsi", "Hijri-shamsi"),
        ("date,era", "1342,Seleucid", "Seleucid"),
        ("from,to,calendar", "1061,1062,Armenian", "Armenian"),
        ("date,from,to,calendar", "1061,1061,1061,Armenian", "Armenian"),
        ("date,from,to,calendar", "Mamluk,650,920,Hijri", "no calendar is specified"),
        ("التاريخ", "475", "no calendar is specified"),
        ("date", "13/12/2026", "format the cell as text"),
        ("date", "########", "instead of a value"),
        ("start,end,date", "30,40,1342", "outside the bounds"),
        ("date,from,to", "1342,1400,", 'outside the bound "not before 1400"'),
    ],
)
def test_parse_row_date_rejects_ambiguous_or_corrupt_date(corpus_root, header, cells, expected_message):
    with pytest.raises(MdatingError, match=f"row 2: .*{expected_message}"):
        load_with_catalogue(corpus_root, f"file,{header}\na.png,{cells}\n")
