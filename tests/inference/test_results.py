from dataclasses import asdict, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdating.errors import MdatingError
from mdating.inference.remarks import Remark, RemarkKind
from mdating.inference.results import DateDistribution, Dating, ReferencePage
from tests.helpers.synthetic_datings import make_dating, make_two_hand_dating


def test_with_distribution_sets_years_to_quantiles():
    dating = make_dating(1300, std=30)
    assert (dating.earliest, dating.year, dating.latest) == pytest.approx((1261.5, 1300, 1338.5), abs=0.5)


def test_with_distribution_extends_interval_to_classifier_year():
    dating = make_dating(1300, std=30)
    classified = dating.with_distribution(dating.distribution, year=1450)
    assert (classified.earliest, classified.year, classified.latest) == (dating.earliest, 1450, 1450)


@given(earliest=st.integers(1001, 1600), length=st.integers(0, 200))
def test_truncate_to_bounds_keeps_interval_inside_bounds(earliest, length):
    dating = make_dating(1300, std=30).truncate_to_bounds(earliest, earliest + length)
    assert earliest <= dating.earliest <= dating.year <= dating.latest <= earliest + length
    assert dating.distribution.probabilities.sum() == pytest.approx(1)


def test_truncate_to_bounds_returns_median_of_half_normal_distribution():
    half_normal_median = 0.6745 * 30
    dating = make_dating(1300, std=30).truncate_to_bounds(1300, None)
    assert dating.year == pytest.approx(1300 + half_normal_median, abs=1)
    assert dating.remarks == ()


def test_truncate_to_bounds_adds_remark_if_bounds_contradict_writing():
    dating = make_dating(1300, std=30).truncate_to_bounds(1500, None)
    assert dating.remarks == (Remark(RemarkKind.OUTSIDE_BOUNDS),)
    assert dating.note == "the writing points outside the years allowed"


@given(offset=st.integers(-150, 150), length=st.integers(0, 3))
def test_truncate_to_bounds_accepts_narrow_bounds_within_1_9_standard_deviations(offset, length):
    dating = make_dating(1300, std=80).truncate_to_bounds(1300 + offset, 1300 + offset + length)
    assert dating.remarks == ()


@pytest.mark.parametrize("bounds", [(1465, 1465), (1465, 2000), (1135, 1135), (None, 1135)])
def test_truncate_to_bounds_rejects_bounds_of_any_width_beyond_2_standard_deviations(bounds):
    assert make_dating(1300, std=80).truncate_to_bounds(*bounds).has_remark(RemarkKind.OUTSIDE_BOUNDS)


def test_truncate_to_bounds_does_not_contradict_bounds_by_unreliable_date():
    assert make_dating(1300, status="unfamiliar").truncate_to_bounds(1700, None).remarks == ()


def test_truncate_to_bounds_records_only_applied_bounds():
    assert make_dating(1300).truncate_to_bounds(1250, None).bounds == (1250, None)
    assert Dating("blank.jpg", 1, "no_text").truncate_to_bounds(1250, None).bounds == (None, None)


@pytest.mark.parametrize(("earliest", "retains_remark"), [(900, True), (1290, False)])
def test_truncate_to_bounds_drops_tail_remark_that_bound_rules_out(earliest, retains_remark):
    dating = make_dating(1300).with_remark(Remark(RemarkKind.MAY_BE_EARLIER))
    assert dating.truncate_to_bounds(earliest, None).has_remark(RemarkKind.MAY_BE_EARLIER) == retains_remark


@pytest.mark.parametrize(("latest", "retains_year"), [(1400, True), (1340, False)])
def test_truncate_to_bounds_retains_classifier_year_only_inside_bounds(latest, retains_year):
    dating = make_dating(1300)
    classified = dating.with_distribution(dating.distribution, year=1350)
    assert (classified.truncate_to_bounds(None, latest).year == 1350) == retains_year


@pytest.mark.parametrize(
    ("earliest", "latest", "message"),
    [(1400, 1300, "must not be after latest"), (2100, None, "outside this model's range"), (0, None, "no year 0")],
)
def test_truncate_to_bounds_rejects_impossible_bounds(earliest, latest, message):
    with pytest.raises(MdatingError, match=message):
        make_dating(1300).truncate_to_bounds(earliest, latest)


def test_truncate_to_bounds_leaves_undated_page_unchanged():
    blank_page = Dating("blank.jpg", 1, "no_text")
    assert blank_page.truncate_to_bounds(1300, 1400) == blank_page


def make_mixture_dating(*weighted_years):
    """Make a result whose distribution is a sum of Gaussians, each given as `(weight, year)`."""
    probabilities = sum(weight * make_dating(year).distribution.probabilities for weight, year in weighted_years)
    dating = make_dating(1300)
    return dating.with_distribution(DateDistribution(dating.distribution.edges, probabilities))


def test_with_distribution_names_two_peaks():
    dating = make_mixture_dating((0.7, 1153), (0.3, 1448))
    assert dating.remarks == (Remark(RemarkKind.TWO_PEAKS, "c. 1153 and c. 1448"),)


@pytest.mark.parametrize(
    "weighted_years", [[(1, 1300)], [(0.5, 1250), (0.5, 1360)], [(0.95, 1150), (0.05, 1450)]], ids=str
)
def test_with_distribution_ignores_shoulder_and_minor_peak(weighted_years):
    assert make_mixture_dating(*weighted_years).remarks == ()


def test_two_peaks_remark_is_dropped_by_bounds_and_by_refusal():
    dating = make_mixture_dating((0.5, 1150), (0.5, 1450))
    reason = Remark(RemarkKind.TOO_FEW_LETTERS)
    assert dating.truncate_to_bounds(1300, None).remarks == ()
    assert dating.with_refusal(reason).remarks == (reason,)


def test_with_refusal_keeps_other_remarks_after_reason():
    remarks = (Remark(RemarkKind.FOREIGN_SCRIPT, "print"), Remark(RemarkKind.NOVEL_WRITING))
    dating = make_dating(1300).with_remark(remarks[1]).with_refusal(remarks[0])
    assert (dating.status, dating.remarks) == ("unfamiliar", remarks)


def test_with_parts_spans_and_names_both_dates():
    dating = make_two_hand_dating(1150, 1650)
    assert (dating.status, dating.earliest, dating.year, dating.latest) == ("unfamiliar", 1086, 1650, 1714)
    assert dating.note == (
        "it has two hands of different dates: the left part c. 1150 (80% interval 1086 to 1214), "
        "and the right part c. 1650 (80% interval 1586 to 1714)"
    )


def test_truncate_to_bounds_truncates_each_part():
    dating = make_two_hand_dating(1150, 1650).truncate_to_bounds(None, 1600)
    assert dating.latest == dating.parts[1].latest <= 1600
    assert f"c. {dating.parts[1].year}" in dating.note
    assert "1650" not in dating.note


def test_with_remark_ignores_empty_text():
    assert make_dating(1300).with_remark(Remark.from_message("")).remarks == ()


def test_note_joins_texts_of_remarks():
    dating = make_dating(1300)
    for remark in (Remark(RemarkKind.MAY_BE_LATER), Remark.from_message("a {stain}")):
        dating = dating.with_remark(remark)
    assert dating.note == "the page may be later than the model can tell; a {stain}"


def test_note_is_dataclass_field_derived_from_remarks():
    dating = replace(make_dating(1300), remarks=(Remark.from_message("a stain"),))
    assert asdict(dating)["note"] == "a stain"
    assert "note='a stain'" in repr(dating)


def test_is_training_page_depends_only_on_remark_kind():
    remark = Remark(RemarkKind.TRAINING_PAGE)
    assert make_dating(1300).with_remark(remark).is_training_page
    assert not make_dating(1300).with_remark(Remark.from_message(remark.text)).is_training_page


def test_to_row_adds_hijri_years_except_before_hijra():
    row = Dating("page.jpg", 1, "ok", 1301, 600, None).to_row(hijri=True)
    assert (row["year_ah"], row["earliest_ah"], row["latest_ah"]) == (700, None, None)


@pytest.mark.parametrize(
    ("catalogue_fields", "expected"),
    [({}, "lat1"), ({"shelfmark": "MS 1"}, "MS 1"), ({"shelfmark": "MS 1", "holder": "Bodleian"}, "Bodleian, MS 1")],
)
def test_citation_uses_available_catalogue_fields(catalogue_fields, expected):
    assert ReferencePage("lat1", "1.jpg", 1, 1201, 1300, **catalogue_fields).citation == expected
