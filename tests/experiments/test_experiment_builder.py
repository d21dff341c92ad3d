import pytest
import torch

from mdating.errors import MdatingError
from mdating.experiments.config import JobConfig
from mdating.experiments.config_search import CONFIG_DIRECTORY
from mdating.experiments.experiment_builder import build_experiment
from mdating.features.view import View
from mdating.models.estimator import Estimator
from tests.helpers.training import compose_config


def build_from_overrides(*overrides):
    config = JobConfig.from_hydra(compose_config(*overrides))
    return build_experiment(config, device=torch.device("cpu"), is_sweep=False)


def list_builtin_kinds(base_class):
    classes = base_class.get_registered_classes()
    return {kind for kind, subclass in classes.items() if subclass.__module__.startswith("mdating.")}


@pytest.mark.parametrize("name", sorted(path.stem for path in (CONFIG_DIRECTORY / "experiment").glob("*.yaml")))
def test_build_experiment_accepts_each_shipped_experiment(name):
    assert build_from_overrides(f"+experiment={name}").name == name


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["+experiment=kertas_fusion", "fusion.lam=-1"], r"fusion\.lam: .*greater than 0"),
        (["+experiment=kertas_fusion", "fusion.hierarchy=a7"], "Unknown hierarchy"),
        (["views=[hing]"], "Unknown view 'hing'"),
        (["validation.likeness=quadhing"], r"validation\.likeness: use one of .*quadhinge.* got 'quadhing'"),
        (["protocol=paper"], "protocol=paper requires a paper's experiment"),
        (["shard.count=2"], r"shard\.index must be in \[0, 1\], got None"),
    ],
)
def test_build_experiment_rejects_invalid_setting(overrides, message):
    with pytest.raises(MdatingError, match=message):
        build_from_overrides(*overrides)


def test_view_configs_match_class_defaults():
    sections = compose_config()["features"]
    for kind in list_builtin_kinds(View) - {"thumbnail"}:
        assert View.build(sections[kind]) == View.build({"kind": kind})


@pytest.mark.parametrize("kind", sorted(list_builtin_kinds(Estimator) - {"median"}))
def test_estimator_config_matches_class_defaults(kind):
    section = compose_config(f"estimator={kind}")[kind]
    assert Estimator.build({"kind": kind, **section}) == Estimator.build({"kind": kind})
