"""Quoting of command-line overrides, so that the user does not have to escape paths.

Hydra's grammar rejects unquoted accents, commas and brackets, and parses `1300_1325` as a number.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from mdating.io.paths import resolve_weights_file

# Settings that name a file which a run reads.
_INPUT_FILE_KEYS = (
    "base",
    "data.catalogue",
    "ink.binet_weights",
    "binet.initial_weights",
    "network.initial_weights",
    "page_analysis.page_list",
    "features.resnet18.weights",
    "features.script.weights",
    "features.backbone.name",
    "features.vectors.file",
)
_PATH_KEYS = (*_INPUT_FILE_KEYS, "data.root", "cache_dir")
# Settings whose value is one string even in a sweep, where a comma would otherwise separate choices.
_FREE_TEXT_KEY = re.compile(r"\w+\.credit|hydra\.(run|sweep)\.dir")
_MULTIRUN_FLAGS = frozenset({"-m", "--multirun", "hydra.mode=MULTIRUN"})

_QUOTED_STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_SWEEP_CHOICE = re.compile(
    rf"""(?:^|,)(
        \s*(?:{_QUOTED_STRING})\s*(?=,|$)    # a quoted string, which may contain commas
        | (?:\$\{{[^}}]*\}}|[^,])*           # plain text, with commas only inside an interpolation
    )""",
    re.VERBOSE,
)


def build_hydra_arguments(arguments: Sequence[str]) -> list[str]:
    """Quote the paths and free text in a command line, and convert `--force` to a setting.

    In a sweep, a path with commas is a list of choices, unless a file or directory has exactly that name.

    Args:
        arguments: The command line as the user typed it, without the program name.

    Returns:
        The command line in Hydra's grammar.

    Examples:
        >>> build_hydra_arguments(["data.root=Genève (1), 1300_1325", "--force"])
        ['force=true', "data.root='Genève (1), 1300_1325'"]
    """
    is_sweep = not _MULTIRUN_FLAGS.isdisjoint(arguments)
    hydra_arguments = [_quote_override(argument, is_sweep=is_sweep) for argument in arguments if argument != "--force"]
    if "--force" in arguments:
        # argparse requires the overrides to be adjacent.
        hydra_arguments.insert(_find_first_override(hydra_arguments), "force=true")
    return hydra_arguments


def list_input_files(config_values: Mapping[Any, Any]) -> list[Path]:
    """List the files, other than pages, that the settings of a config may refer to.

    Args:
        config_values: The config, as nested mappings. It does not have to be valid.

    Returns:
        The paths, which may not exist.
    """
    input_files = []
    for key in _INPUT_FILE_KEYS:
        path = _get_path_setting(config_values, key)
        if path is not None:
            input_files.append(resolve_weights_file(path))

    # A catalogue's path may also be relative to the corpus.
    corpus_root = _get_path_setting(config_values, "data.root")
    catalogue_path = _get_path_setting(config_values, "data.catalogue")
    if corpus_root is not None and catalogue_path is not None:
        input_files.append(corpus_root / catalogue_path)
    return input_files


def _get_path_setting(config_values: Mapping[Any, Any], dotted_key: str) -> Path | None:
    value: Any = config_values
    for key in dotted_key.split("."):
        if not isinstance(value, Mapping):
            return None
        value = value.get(key)
    if not value or not isinstance(value, str):
        return None
    return Path(os.path.expanduser(value))  # noqa: PTH111 (this never raises)


def _find_first_override(arguments: Sequence[str]) -> int:
    """Return the index of the first `NAME=VALUE` argument, or 0 if there is none."""
    for index, argument in enumerate(arguments):
        if re.match("[^-].*=", argument):
            return index
    return 0


def _quote_override(argument: str, *, is_sweep: bool) -> str:
    """Quote the value of a `NAME=VALUE` argument if the setting is a path or free text."""
    key, separator, value = argument.partition("=")
    setting_name = key.lstrip("+")
    is_path = setting_name in _PATH_KEYS
    if not separator or not (is_path or _FREE_TEXT_KEY.fullmatch(setting_name)):
        return argument
    if is_sweep and is_path and not _is_existing_path(value):
        return f"{key}={_quote_sweep_choices(value)}"
    return f"{key}={_quote_value(value)}"


def _quote_sweep_choices(value: str) -> str:
    """Quote each comma-separated choice. Calls of Hydra's `sort` and `shuffle` are returned unchanged."""
    if re.fullmatch(r"(sort|shuffle)\(.*\)", value):
        return value
    # Hydra's own `choice(...)` would remove the quotes again.
    choice_call = re.fullmatch(r"choice\((?P<choices>.*)\)", value)
    if choice_call:
        value = choice_call["choices"]

    quoted_choices = []
    for choice in _SWEEP_CHOICE.findall(value):
        if not _is_existing_path(choice):
            choice = choice.strip()
        quoted_choices.append(_quote_value(choice))
    return ",".join(quoted_choices)


def _quote_value(value: str) -> str:
    """Quote one value. `null` and quoted strings are returned unchanged, unless a path of that name exists."""
    if _is_existing_path(value):
        value = value.replace("${", r"\${")  # part of the file name, and not an interpolation
    elif value == "null" or re.fullmatch(_QUOTED_STRING, value):
        return value
    return QuotedString(value, Quote.single).with_quotes()


def _is_existing_path(value: str) -> bool:
    return os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111 (these never raise)
