"""The timed commands and API calls, each of which is one row with a column per input."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import measure_python_process
from mdating.errors import MdatingError
from mdating.report.console import print_to_stderr

FAILED_CELL = "failed"


@dataclass(frozen=True, kw_only=True)
class Command:
    """A Python invocation to time.

    Attributes:
        input_names: The inputs that it accepts.
        argument_templates: The interpreter's arguments. They may contain the placeholders `{input_path}`,
            `{input_name}`, `{working_directory}`, `{output_directory}`, and `{clock}`: a function in `time`.
        prints_duration: Whether the process prints its own seconds, which exclude its start-up.
    """

    input_names: Sequence[str]
    argument_templates: Sequence[str]
    prints_duration: bool = False


_IMAGE_INPUTS = ("fragment", "page", "scan", "folder")
_CORPUS_INPUTS = ("folder", "corpus")

_PREDICT_SCRIPT = """\
import sys, time
import mdating

model = mdating.load()
model.predict("{working_directory}/fragment.jpg")  # Loads the networks.
start_time = time.{clock}()
model.predict(sys.argv[1])
print(time.{clock}() - start_time)
"""
_FIT_SCRIPT = """\
import pathlib, sys, time
import torch
from benchmarks.corpus_features import extract_corpus_features
import mdating.sklearn

dataset = extract_corpus_features(pathlib.Path(sys.argv[1]), ["quadhinge"], device=torch.device("cpu"))
features = dataset.views["quadhinge"].numpy()
dater = getattr(mdating.sklearn, sys.argv[2])()
start_time = time.{clock}()
dater.fit(features, dataset.ranges.numpy()).predict(features)
print(time.{clock}() - start_time)
"""


def _define_cli_command(input_names: Sequence[str], command_line: str) -> Command:
    return Command(input_names=input_names, argument_templates=["-m", "mdating", *command_line.split()])


def _define_script(input_names: Sequence[str], script: str, *arguments: str) -> Command:
    argument_templates = ["-c", script, "{input_path}", *arguments]
    return Command(input_names=input_names, argument_templates=argument_templates, prints_duration=True)


COMMANDS = {
    "predict": _define_cli_command(_IMAGE_INPUTS, "predict {input_path}"),
    "predict --report": _define_cli_command(
        _IMAGE_INPUTS, "predict {input_path} --report {output_directory}/dates.html"
    ),
    "predict --each-region": _define_cli_command(_IMAGE_INPUTS, "predict {input_path} --each-region"),
    "predict --out dates.xml": _define_cli_command(
        _IMAGE_INPUTS, "predict {input_path} --out {output_directory}/dates.xml"
    ),
    "predict --pool": _define_cli_command(["folder"], "predict {input_path} --pool"),
    "binarize": _define_cli_command(_IMAGE_INPUTS, "binarize {input_path} --out {output_directory}/masks"),
    "augment": _define_cli_command(_IMAGE_INPUTS, "augment {input_path} --out {output_directory}/copies"),
    "features": _define_cli_command(
        _IMAGE_INPUTS,
        "features {input_path} --features hinge,cohinge,quadhinge,deltahinge,tcc --out {output_directory}/all.npz",
    ),
    "check": _define_cli_command(_CORPUS_INPUTS, "check {input_path}"),
    "evaluate": _define_cli_command(_CORPUS_INPUTS, "evaluate {input_path}"),
    "evaluate --report": _define_cli_command(
        ["folder"], "evaluate {input_path} --report {output_directory}/scores.html"
    ),
    "compare": _define_cli_command(
        _CORPUS_INPUTS, "compare {working_directory}/{input_name}-0.csv {working_directory}/{input_name}-1.csv"
    ),
    "--help": _define_cli_command(["fragment"], "--help"),
    "model.predict": _define_script(_IMAGE_INPUTS, _PREDICT_SCRIPT),
    "OrdinalDater": _define_script(_CORPUS_INPUTS, _FIT_SCRIPT, "OrdinalDater"),
    "SvmDater": _define_script(_CORPUS_INPUTS, _FIT_SCRIPT, "SvmDater"),
    "FusionDater": _define_script(_CORPUS_INPUTS, _FIT_SCRIPT, "FusionDater"),
}


def measure_command(
    command: Command, input_paths: Mapping[str, Path], *, working_directory: Path, cpu_time: bool
) -> list[str]:
    """Run a command once on each input, each time in a new process.

    Args:
        command: The command.
        input_paths: The result of `write_inputs`.
        working_directory: The directory that `write_inputs` filled.
        cpu_time: Whether to report CPU time instead of wall time.

    Returns:
        A table cell for each input: the measurement, "" if the command does not accept the input, or `FAILED_CELL`.
        The cause of a failure is printed to standard error.
    """
    cells = []
    for input_name, input_path in input_paths.items():
        if input_name not in command.input_names:
            cells.append("")
            continue
        placeholders = {
            "input_path": input_path,
            "input_name": input_name,
            "working_directory": working_directory,
            "output_directory": tempfile.mkdtemp(dir=working_directory),
            "clock": "process_time" if cpu_time else "perf_counter",
        }
        arguments = [template.format_map(placeholders) for template in command.argument_templates]
        cells.append(_measure_cell(arguments, prints_duration=command.prints_duration, cpu_time=cpu_time))
    return cells


def _measure_cell(arguments: Sequence[str], *, prints_duration: bool, cpu_time: bool) -> str:
    try:
        measurement = measure_python_process(arguments, cpu_time=cpu_time)
    except MdatingError as error:  # For example, `evaluate` rejects a corpus of the model's own training pages.
        print_to_stderr(str(error))
        return FAILED_CELL
    if prints_duration:
        return f"{float(measurement.output):.2f} s"
    decimal_count = 2 if measurement.seconds < 1 else 1
    return f"{measurement.seconds:.{decimal_count}f} s, {measurement.peak_gigabytes:.1f} GB"
