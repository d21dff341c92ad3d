"""The shell and Python examples of the README and the docs. Each code block runs in a new directory."""

import re
import shutil
from pathlib import Path

import pytest

from mdating import train
from tests.helpers.cli import run_cli
from tests.helpers.markdown import (
    MARKDOWN_PATHS,
    TUTORIAL_PATH,
    assert_predictions_match,
    parse_mdating_commands,
    read_code_blocks,
)

pytestmark = pytest.mark.slow

# Overrides that make a training command fast, by a substring of the commands that they apply to.
FAST_OVERRIDES = {
    "": "data.sample.manuscripts=8 data.sample.pages=1 validation.folds=2 validation.seeds=1",
    "kertas_fusion": "features.gabor.tiles=1 features.hog.tiles=1 features.resnet18.tiles=1 "
    "fusion.epochs=1 fusion.steps=1 compare.enabled=false",
    "_augmentation": "augmentation.copies=1 codebook.size=4 compare.enabled=false",
    "script_network": "network.steps=2 network.batch=4 features.script.tiles=1 split.folds=2",
    "backbone": "ink.binarizer=otsu features.backbone.tiles=1 augmentation.copies=0 compare.enabled=false",
    "vectors": "augmentation.copies=0 compare.enabled=false",
    "sweep.dir=seeds": "ink.binarizer=otsu augmentation.copies=0 split.folds=2",
    "report.export": "ink.binarizer=otsu views=[hinge] augmentation.copies=0 split.folds=2",
    "binet": "binet.steps=2 binet.crop=32",
}


def collect_blocks(language):
    """Return one test parameter for each block that runs mdating, outside the tutorial."""
    parameters = []
    for path in MARKDOWN_PATHS:
        if path == TUTORIAL_PATH:
            continue
        for index, block in enumerate(read_code_blocks(path)):
            if block.language != language or (language == "sh" and not parse_mdating_commands(block.code)):
                continue
            marks = [pytest.mark.network] if re.search("kertas_fusion|backbone", block.code) else []
            parameters.append(pytest.param(block, id=f"{path.stem}-{index}", marks=marks))
    return parameters


def add_fast_overrides(arguments):
    given_keys = {argument.partition("=")[0] for argument in arguments}
    added_overrides = []
    for substring, overrides in FAST_OVERRIDES.items():
        if substring in " ".join(arguments):
            added_overrides += [item for item in overrides.split() if item.partition("=")[0] not in given_keys]
    # argparse requires the overrides to be adjacent, so they go before any trailing flag.
    index = arguments.index("--cfg") if "--cfg" in arguments else len(arguments)
    return [*arguments[:index], *added_overrides, *arguments[index:]]


def run_train_example(arguments, capfd):
    if any(argument.startswith("hydra/launcher") for argument in arguments):
        # The launchers have their own tests, so only compose the config, without the swept settings.
        arguments = [argument for argument in arguments if not re.search(r"^-m$|[,(]", argument)]
        arguments += ["--cfg", "hydra"]
    train.main(add_fast_overrides(arguments))
    assert re.search(r"Report, metrics|ranking\.csv|The weights are|launcher:|views:", capfd.readouterr().out)


def run_cli_example(arguments):
    assert run_cli(*arguments) == 0
    if "--out" in arguments:
        assert Path(arguments[arguments.index("--out") + 1]).exists()


@pytest.mark.parametrize("block", collect_blocks("sh"))
def test_shell_example_succeeds(block, example_directory, request, monkeypatch, capfd):
    if "run/model.safetensors" in block.code:
        shutil.copytree(request.getfixturevalue("recommended_run_directory"), example_directory / "run")
    # The browser tests run the server itself.
    monkeypatch.setattr("mdating.cli.serve.run_server", lambda *_, background_task, **__: background_task())
    for command in parse_mdating_commands(block.code):
        if command[0] == "mdating":
            run_cli_example(command[1:])
        else:
            run_train_example(command[3:], capfd)


@pytest.mark.parametrize("block", collect_blocks("python"))
def test_python_example_prints_documented_output(block, example_directory, capsys):
    exec(block.code, {"__name__": "example"})
    actual_output = capsys.readouterr().out
    if "mdating.load(" in block.code:
        assert_predictions_match(actual_output, block.expected_output)
    else:
        assert actual_output == block.expected_output
