"""Extraction of code blocks from the README and the docs."""

import re
import shlex
from typing import NamedTuple

import pytest

from tests.helpers.paths import REPOSITORY_ROOT

DOCS_DIRECTORY = REPOSITORY_ROOT / "docs"
TUTORIAL_PATH = DOCS_DIRECTORY / "tutorial.md"
MARKDOWN_PATHS = [*sorted(REPOSITORY_ROOT.glob("*.md")), *sorted(DOCS_DIRECTORY.rglob("*.md"))]
_CODE_BLOCK = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```)?", re.MULTILINE | re.DOTALL
)


class CodeBlock(NamedTuple):
    language: str
    code: str
    expected_output: str  # the `text` block that directly follows, if any


def read_code_blocks(path):
    matches = _CODE_BLOCK.finditer(path.read_text(encoding="utf-8"))
    return [CodeBlock(match["language"], match["code"], match["output"] or "") for match in matches]


def parse_mdating_commands(shell_code):
    """Return the arguments of each `mdating` and `python -m mdating.train` command, with the program name."""
    commands = []
    for line in re.split(r"\n|&&", shell_code.replace("\\\n", "")):
        command = line.strip().removeprefix(".venv/bin/")
        if command.startswith(("mdating ", "python -m mdating.train")):
            commands.append(shlex.split(command, comments=True))
    return commands


def assert_predictions_match(actual_output, expected_output):
    """Compare printed predictions. Numbers may differ by 2%, since predicted years depend on the CPU."""
    number_pattern = re.compile(r"\d+(?:\.\d+)?")
    assert number_pattern.sub("#", actual_output).split() == number_pattern.sub("#", expected_output).split()
    actual_numbers = [float(number) for number in number_pattern.findall(actual_output)]
    expected_numbers = [float(number) for number in number_pattern.findall(expected_output)]
    assert actual_numbers == pytest.approx(expected_numbers, rel=0.02)
