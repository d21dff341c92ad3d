import pytest

from mdating.corpus.synthetic.handwriting import generate_page
from mdating.inference.remarks import RemarkKind

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("age", "expected_kinds"), [(0, {RemarkKind.MAY_BE_EARLIER}), (0.5, set()), (1, {RemarkKind.MAY_BE_LATER})]
)
def test_predict_adds_remark_for_date_in_tail_of_training_range(trained_model, age, expected_kinds):
    (dating,) = trained_model.predict(generate_page(age, 60, 0))
    tail_kinds = {RemarkKind.MAY_BE_EARLIER, RemarkKind.MAY_BE_LATER}
    assert {remark.kind for remark in dating.remarks} & tail_kinds == expected_kinds


def test_predict_lists_nearest_pages_of_four_distinct_manuscripts(trained_model, page_of_1400):
    (dating,) = trained_model.predict(page_of_1400)
    assert len({reference.manuscript for reference in dating.nearest}) == len(dating.nearest) == 4
