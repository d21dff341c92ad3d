from benchmarks.reliability.rate import Rate


def test_from_outcomes_sums_bools_and_fractions():
    rate = Rate.from_outcomes("covered", iter([True, False, 0.5, False]))

    assert rate.sample_size == 4
    assert rate.format_percentage() == "37.5%"


def test_format_percentage_is_empty_without_a_sample():
    assert Rate.from_outcomes("covered", []).format_percentage() == ""
