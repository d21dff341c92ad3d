import re
import shlex
from pathlib import Path
from urllib.parse import quote

import pytest

from mdating.errors import MdatingError
from mdating.workbench.input_paths import parse_input_text


@pytest.mark.parametrize("template", ["{}", ' "{}" ', "'{}'\n"])
def test_parse_input_text_strips_surrounding_characters(template, tmp_path):
    assert parse_input_text(template.format(tmp_path)) == str(tmp_path)


@pytest.mark.parametrize(("text", "message"), [('""', "Expected a path or a URL"), ("~1.jpg", "~1.jpg does not exist")])
def test_parse_input_text_rejects_invalid_path(text, message):
    with pytest.raises(MdatingError, match=message):
        parse_input_text(text)


@pytest.mark.parametrize(
    "format_path",
    [
        Path.as_uri,
        lambda path: f"file://localhost{quote(str(path))}",
        lambda path: f"file://{path}",
        lambda path: shlex.quote(str(path)),
        lambda path: re.sub(r"[ '(#)&]", r"\\\g<0>", str(path)) + " ",
    ],
    ids=["url", "localhost", "unescaped_url", "quoted", "backslashes"],
)
def test_parse_input_text_decodes_special_characters(format_path, tmp_path):
    path = tmp_path / "St John's (é) #1 & 2"
    path.mkdir()
    assert parse_input_text(format_path(path)) == str(path)


def test_parse_input_text_prefers_literal_name(tmp_path):
    for name in ("a b", "a\\ b"):
        (tmp_path / name).touch()
    assert parse_input_text(str(tmp_path / "a\\ b")) == str(tmp_path / "a\\ b")
