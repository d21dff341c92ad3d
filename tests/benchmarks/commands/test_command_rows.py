import re

import pytest

from benchmarks.commands.command_rows import COMMANDS, FAILED_CELL, Command, measure_command
from mdating.cli.parser import build_parser

SUBCOMMAND_ROW_NAMES = [name for name, command in COMMANDS.items() if not command.prints_duration and name != "--help"]


def measure_on_two_inputs(command, directory):
    input_paths = {"fragment": directory / "fragment.jpg", "folder": directory / "folder"}
    return measure_command(command, input_paths, working_directory=directory, cpu_time=True)


@pytest.mark.parametrize("row_name", SUBCOMMAND_ROW_NAMES)
def test_commands_are_accepted_by_cli_parser(row_name):
    cli_arguments = COMMANDS[row_name].argument_templates[2:]

    assert build_parser().parse_args(cli_arguments).command == cli_arguments[0]


def test_measure_command_reports_resource_usage(tmp_path):
    fragment_cell, _ = measure_on_two_inputs(COMMANDS["--help"], tmp_path)

    assert re.fullmatch(r"[\d.]+ s, [\d.]+ GB", fragment_cell)


def test_measure_command_skips_unsupported_inputs(tmp_path):
    command = Command(input_names=["scan"], argument_templates=["-c", "1 / 0"])

    assert measure_on_two_inputs(command, tmp_path) == ["", ""]


def test_measure_command_reports_printed_duration(tmp_path):
    command = Command(input_names=["folder"], argument_templates=["-c", "print(12.5)"], prints_duration=True)

    assert measure_on_two_inputs(command, tmp_path) == ["", "12.50 s"]


def test_measure_command_marks_failure(tmp_path):
    command = Command(input_names=["folder"], argument_templates=["-c", "1 / 0"])

    assert measure_on_two_inputs(command, tmp_path) == ["", FAILED_CELL]
