import re

import pytest

from mdating import train
from tests.helpers.cli import run_cli
from tests.helpers.markdown import TUTORIAL_PATH, parse_mdating_commands, read_code_blocks


def normalize_output(text):
    """Return the lines without numbers, table rules and alignment, all of which depend on the CPU's rounding."""
    lines = re.sub(r"[\d─]+", "#", text).splitlines()
    return [" ".join(line.split()) for line in lines]


@pytest.mark.slow
def test_tutorial_prints_documented_output(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for block in read_code_blocks(TUTORIAL_PATH):
        if block.language == "python":
            exec(block.code, {"__name__": "tutorial"})
            continue
        (command,) = parse_mdating_commands(block.code)
        if command[0] == "mdating":
            assert run_cli(*command[1:]) == 0
        else:
            train.main(command[3:])
        documented_lines = set(normalize_output(block.expected_output)) - {"..."}
        assert documented_lines <= set(normalize_output(capsys.readouterr().out))
