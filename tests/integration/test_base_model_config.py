"""The setting `base=`, from the command line's overrides to the experiment."""

import pytest
import torch

import mdating
from mdating.errors import MdatingError
from mdating.experiments.config import JobConfig
from mdating.experiments.experiment_builder import build_experiment
from mdating.features.script.weights import read_script_weights
from tests.helpers.paths import STORED_MODELS_DIRECTORY
from tests.helpers.training import compose_config

ORDINAL_MODEL_PATH = STORED_MODELS_DIRECTORY / "format1-ordinal.safetensors"
SCRIPT_MODEL_PATH = STORED_MODELS_DIRECTORY / "format2-script.safetensors"
SVM_MODEL_PATH = STORED_MODELS_DIRECTORY / "format1-svm.safetensors"


def compose_experiment(*overrides):
    config = JobConfig.from_hydra(compose_config(*overrides))
    return build_experiment(config, device=torch.device("cpu"), is_sweep=False)


@pytest.fixture(scope="module")
def format_1_experiment():
    return compose_experiment(f"base='{ORDINAL_MODEL_PATH}'", "views=[tcc]")


def test_base_of_format_1_overrides_views_and_preprocessing(format_1_experiment):
    expected_pipeline = mdating.load(ORDINAL_MODEL_PATH).feature_pipeline

    feature_pipeline = format_1_experiment.feature_pipeline
    main_views = {name: feature_pipeline.views[name] for name in format_1_experiment.main_pipeline.view_names}

    assert feature_pipeline.preprocessing == expected_pipeline.preprocessing
    assert main_views == expected_pipeline.views


def test_base_notes_overridden_views(format_1_experiment):
    assert "views=[" in format_1_experiment.notes[0]


def test_base_provides_only_its_network_to_other_estimator():
    experiment = compose_experiment(f"base='{SCRIPT_MODEL_PATH}'", "estimator=svm")

    weights = experiment.feature_pipeline.views["script"].network_weights
    assert weights.content == read_script_weights(SCRIPT_MODEL_PATH).content
    assert experiment.base.transfer_pipeline is None


def test_base_provides_only_initial_weights_to_network_training():
    experiment = compose_experiment(f"base='{SCRIPT_MODEL_PATH}'", "+experiment=script_network")

    weights = experiment.script_training.load_initial_weights()
    assert weights.content == read_script_weights(SCRIPT_MODEL_PATH).content
    assert experiment.base.transfer_pipeline is None


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        (["base=greek"], "no model file greek"),
        ([f"base='{SVM_MODEL_PATH}'"], "is incompatible with this run"),
        (["base=latin", "features.script.weights=x"], "do not also set features.script.weights"),
    ],
)
def test_base_is_rejected_if_unusable(overrides, expected_message):
    with pytest.raises(MdatingError, match=expected_message):
        compose_experiment(*overrides)
