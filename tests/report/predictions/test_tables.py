from mdating.inference.results import Dating
from mdating.report.predictions.tables import build_prediction_tables, format_prediction_name
from tests.helpers.report_inputs import make_composite_volume
from tests.helpers.synthetic_datings import make_two_hand_dating


def test_format_prediction_name_includes_region():
    assert format_prediction_name(Dating("book.pdf", 2, "no_text", region="r1")) == "book.pdf, page 2, region r1"


def test_build_prediction_tables_lists_units_of_composite_volume():
    volume = make_composite_volume()
    *_, unit_table = build_prediction_tables(volume.pages, [volume], hijri=False)
    assert unit_table.rows == [
        ("book.pdf, unit 1", "1 to 2", "1250", "1210 to 1290", "ok", "2 of 2", "book.pdf, page 2"),
        ("book.pdf, unit 2", "4 to 5", "1450", "1410 to 1490", "ok", "2 of 2", ""),
    ]


def test_build_prediction_tables_lists_parts_and_no_year_for_two_hands():
    page_table, _, _ = build_prediction_tables([make_two_hand_dating(1150, 1650)], [], hijri=False)
    assert [row[:2] for row in page_table.rows] == [
        ("book.pdf, page 1", ""),
        ("book.pdf, page 1, left part", "1150"),
        ("book.pdf, page 1, right part", "1650"),
    ]
