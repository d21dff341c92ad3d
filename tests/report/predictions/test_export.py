from mdating.inference.volumes.pooling import pool_pages
from mdating.report.predictions.export import build_prediction_rows
from tests.helpers.report_inputs import make_composite_volume, make_uniform_dating


def test_build_prediction_rows_joins_units_by_input_index():
    volume = make_composite_volume(input_indices=(4, 3, 2, 1, 0))
    rows = build_prediction_rows(volume.pages[::-1], [volume], hijri=False)
    assert [(row["page"], row["unit"], row["pooled_year"], row["disagrees"]) for row in rows] == [
        (5, 2, 1450, False),
        (4, 2, 1450, False),
        (3, None, None, False),
        (2, 1, 1250, True),
        (1, 1, 1250, False),
    ]


def test_build_prediction_rows_distinguishes_identical_predictions():
    dating = make_uniform_dating()
    volume = pool_pages([dating], name="book", input_indices=(1,))
    rows = build_prediction_rows([dating, dating], [volume], hijri=False)
    assert [row.get("manuscript") for row in rows] == [None, "book"]


def test_build_prediction_rows_keeps_units_of_partly_exported_volume():
    volume = make_composite_volume(input_indices=(None, None, None, None, 0))
    (row,) = build_prediction_rows(volume.pages[4:], [volume], hijri=False)
    assert (row["unit"], row["unit_pages"], row["pooled_year"]) == (2, "4 to 5", 1450)
