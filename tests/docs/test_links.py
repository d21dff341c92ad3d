import re

import pytest
from markdown.extensions.toc import slugify

from tests.helpers.markdown import MARKDOWN_PATHS
from tests.helpers.paths import REPOSITORY_ROOT


def read_prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(encoding="utf-8"), flags=re.MULTILINE | re.DOTALL)


def list_anchors(path):
    return [slugify(heading, "-") for heading in re.findall(r"^#+ (.+)", read_prose(path), re.MULTILINE)]


@pytest.mark.parametrize("path", MARKDOWN_PATHS, ids=lambda path: path.relative_to(REPOSITORY_ROOT).as_posix())
def test_relative_links_resolve_to_files_and_anchors(path):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", read_prose(path)):
        relative_path, _, anchor = link.partition("#")
        target_path = path.parent / relative_path if relative_path else path
        assert target_path.exists(), link
        if anchor:
            assert anchor in list_anchors(target_path), link


@pytest.mark.parametrize("path", MARKDOWN_PATHS, ids=lambda path: path.relative_to(REPOSITORY_ROOT).as_posix())
def test_mentioned_source_files_exist(path):
    for name in re.findall(r"`([\w/]+\.py)`", read_prose(path)):
        assert list((REPOSITORY_ROOT / "mdating").rglob(name.removeprefix("mdating/"))), name
