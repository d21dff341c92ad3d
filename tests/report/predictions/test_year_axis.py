from mdating.report.predictions.year_axis import compute_year_ticks


def test_compute_year_ticks_skips_year_zero():
    assert compute_year_ticks(-250, 250) == [(-199, "200 BCE"), (-99, "100 BCE"), (100, "100"), (200, "200")]


def test_compute_year_ticks_selects_round_hijri_years():
    assert [tick.label for tick in compute_year_ticks(1180, 1530, hijri=True)] == [
        "600 AH",
        "700 AH",
        "800 AH",
        "900 AH",
    ]


def test_compute_year_ticks_ignores_hijri_before_hijra():
    assert compute_year_ticks(450, 850, hijri=True) == compute_year_ticks(450, 850)
