from types import SimpleNamespace

import pytest

from mdating.inference import region_refusal
from mdating.inference.model import Model
from mdating.inference.region_refusal import has_strong_script_evidence, inherit_page_refusal
from mdating.inference.remarks import Remark, RemarkKind
from mdating.inference.results import Dating
from tests.helpers.synthetic_datings import make_dating, make_two_hand_dating

GREEK_REMARK = Remark(RemarkKind.FOREIGN_SCRIPT, "Greek script")
TEXT_BOX = (60, 200, 520, 400)


@pytest.fixture
def whole_page_calls(monkeypatch):
    """Make every whole page Greek, and leave its regions as they are. The list records the whole pages."""
    apply_page_analysis = Model._apply_page_analysis
    calls = []

    def refuse_whole_page(model, dating, page):
        dating = apply_page_analysis(model, dating, page)
        if page.page.region:
            return dating
        calls.append(page)
        return dating.with_refusal(GREEK_REMARK)

    monkeypatch.setattr(Model, "_apply_page_analysis", refuse_whole_page)
    return calls


@pytest.mark.parametrize(
    ("probabilities", "letter_count", "known_scripts", "expected"),
    [
        ({"Latin": 0.999, "Greek": 0.001, "print": 0.005}, 100, ["Latin"], True),
        ({"Latin": 0.85, "Greek": 0.15, "print": 0}, 100, ["Latin"], False),
        ({"Latin": 0.85, "Greek": 0.15, "print": 0}, 100, ["Greek", "Latin"], True),
        ({"Latin": 1, "print": 0.2}, 100, ["Latin"], False),
        ({"Latin": 1, "print": 0.2}, 100, ["Latin", "print"], True),
        ({"Latin": 1, "print": 0}, 20, ["Latin"], False),
        ({}, 100, [], False),
    ],
)
def test_has_strong_script_evidence(probabilities, letter_count, known_scripts, expected):
    region = SimpleNamespace(script_probabilities=probabilities, letter_count=letter_count)
    assert has_strong_script_evidence(region, known_scripts) == expected


@pytest.mark.parametrize("reason", [GREEK_REMARK, Remark(RemarkKind.NOVEL_WRITING)])
@pytest.mark.parametrize("region_dating", [make_dating(1300), make_two_hand_dating()])
def test_inherit_page_refusal_gives_reason_of_page(region_dating, reason):
    dating = inherit_page_refusal(region_dating, make_dating(1300).with_refusal(reason))
    assert (dating.status, dating.parts) == ("unfamiliar", ())
    assert dating.note == f"the page as a whole was refused: {reason.text}"


@pytest.mark.parametrize(
    "page_dating",
    [
        make_dating(1300),
        make_two_hand_dating(),
        make_dating(1300).with_refusal(Remark(RemarkKind.TOO_FEW_LETTERS)),
        Dating("blank.jpg", 1, "no_text"),
    ],
)
def test_inherit_page_refusal_ignores_page_whose_writing_is_not_refused(page_dating):
    assert inherit_page_refusal(make_dating(1400), page_dating) == make_dating(1400)


@pytest.mark.slow
def test_predict_refuses_weak_regions_and_dates_their_page_once(
    trained_model, page_of_1400, whole_page_calls, monkeypatch
):
    monkeypatch.setattr(region_refusal, "STRONG_EVIDENCE_PROBABILITY", 1.1)

    datings = trained_model.predict([page_of_1400] * 2, region=TEXT_BOX)

    assert [dating.remarks[0].kind for dating in datings] == [RemarkKind.REFUSED_PAGE] * 2
    assert len(whole_page_calls) == 1


@pytest.mark.slow
def test_predict_judges_strong_region_without_its_page(trained_model, page_of_1400, whole_page_calls, monkeypatch):
    monkeypatch.setattr(region_refusal, "STRONG_EVIDENCE_PROBABILITY", 0)

    (dating,) = trained_model.predict(page_of_1400, region=TEXT_BOX)

    assert (dating.status, whole_page_calls) == ("ok", [])
