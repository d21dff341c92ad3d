from types import SimpleNamespace

import pytest

from mdating.inference.remarks import Remark, RemarkKind
from mdating.inference.results import Dating
from mdating.report.predictions.statements import format_citation
from tests.helpers.model_cards import make_model_card
from tests.helpers.synthetic_datings import make_dating, make_two_hand_dating

MODEL_CHECKSUM = "0123456789abcdef" * 4


def make_model():
    return SimpleNamespace(card=make_model_card(), shows_hijri_years=False)


def test_format_citation_formats_full_sentence_for_bounded_date():
    dating = Dating("leaf.jpg", 1, "ok", 1250, 1220, 1290, bounds=(1220, None))
    citation = format_citation("MS 1", dating, model=make_model(), model_checksum=MODEL_CHECKSUM, version="1.2")
    assert citation == (
        "MS 1 is dated from its handwriting to c. 1250 (80% interval 1220 to 1290, given a date not before 1220) "
        "by mdating 1.2 with the model “test” (version 0123456789ab)."
    )


def test_format_citation_omits_date_of_unfamiliar_page():
    dating = Dating("leaf.jpg", 1, "unfamiliar", 1250, 1220, 1290)
    citation = format_citation("MS 1", dating, model=make_model(), model_checksum=MODEL_CHECKSUM, version="1.2")
    assert citation.endswith("its writing is unfamiliar.")
    assert "1250" not in citation


@pytest.mark.parametrize(
    ("dating", "expected_ending"),
    [
        (make_dating(1250).with_refusal(Remark(RemarkKind.TOO_FEW_LETTERS)), ": there is too little writing to go by."),
        (
            make_dating(1250).with_refusal(Remark(RemarkKind.NOVEL_WRITING)),
            ": it is unlike the writing that the model learned from.",
        ),
        (
            make_dating(1250).with_remark(Remark.from_orientation((90, True))),
            "; the user set the scan's orientation as mirrored and turned clockwise by 90 degrees.",
        ),
        (make_two_hand_dating(), ", and the right part c. 1650 (80% interval 1586 to 1714)."),
    ],
)
def test_format_citation_ends_with_remarks(dating, expected_ending):
    citation = format_citation("MS 1", dating, model=make_model(), model_checksum=MODEL_CHECKSUM, version="1.2")
    assert citation.endswith(expected_ending)
