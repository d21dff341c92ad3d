import pytest

from mdating.inference.remarks import Remark, RemarkKind


@pytest.mark.parametrize("kind", RemarkKind)
def test_text_is_defined_for_every_kind(kind):
    assert Remark(kind, "detail").text


def test_from_message_keeps_text_verbatim():
    assert Remark.from_message("{page}.jpg; 100%").text == "{page}.jpg; 100%"
