"""Views and estimators that another installed package provides."""

import importlib
import shutil
import sys

import pytest

import mdating
from mdating.config import registry
from mdating.errors import MdatingError
from mdating.features.view import View
from mdating.models.estimator import Estimator
from tests.helpers.training import run_training

PLUGIN_MODULE_NAME = "palaeo_kit"
PLUGIN_SOURCE = """
from typing import ClassVar

from mdating.features.hinges import HingeView
from mdating.models.estimators.median import MedianEstimator


class PluginView(HingeView):
    kind: ClassVar[str] = "plugin_view"


class PluginEstimator(MedianEstimator):
    kind: ClassVar[str] = "plugin_estimator"
    count: int = 1
"""
PLUGIN_ENTRY_POINTS = """
[mdating.views]
plugin_view = palaeo_kit:PluginView
missing_class = palaeo_kit:MissingClass
wrong_kind = palaeo_kit:PluginView

[mdating.estimators]
plugin_estimator = palaeo_kit:PluginEstimator
"""


def install_plugin(site_directory):
    metadata_directory = site_directory / "palaeo_kit-1.0.dist-info"
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "METADATA").write_text("Metadata-Version: 2.1\nName: palaeo-kit\nVersion: 1.0\n")
    (metadata_directory / "entry_points.txt").write_text(PLUGIN_ENTRY_POINTS)
    (site_directory / f"{PLUGIN_MODULE_NAME}.py").write_text(PLUGIN_SOURCE)


def uninstall_plugin(site_directory):
    """Delete the package, and everything that importing it left in this process."""
    shutil.rmtree(site_directory, ignore_errors=True)
    importlib.invalidate_caches()
    sys.modules.pop(PLUGIN_MODULE_NAME, None)
    registry._REGISTRY[:] = [subclass for subclass in registry._REGISTRY if subclass.__module__ != PLUGIN_MODULE_NAME]


@pytest.fixture
def site_directory(tmp_path, monkeypatch):
    """A directory on `sys.path` in which the plugin package is installed."""
    directory = tmp_path / "site"
    install_plugin(directory)
    monkeypatch.syspath_prepend(directory)
    yield directory
    uninstall_plugin(directory)


@pytest.fixture(scope="module")
def plugin_run(corpus_directory, tmp_path_factory):
    """The directory and the metrics of a run that used the plugin, which has since been uninstalled."""
    root = tmp_path_factory.mktemp("plugin_run")
    install_plugin(root / "site")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.syspath_prepend(root / "site")
        try:
            metrics = run_training(
                root / "run",
                f"data.root={corpus_directory}",
                "views=[plugin_view]",
                "+features.plugin_view.leg=5",
                "estimator=plugin_estimator",
                "+plugin_estimator.count=3",
                "ink.binarizer=otsu",
                "augmentation.copies=0",
                "compare.enabled=false",
                "split.holdout=true",
            )
        finally:
            uninstall_plugin(root / "site")
    return root / "run", metrics


@pytest.mark.slow
def test_train_uses_the_settings_of_a_plugin_estimator(plugin_run):
    _, metrics = plugin_run

    assert metrics["settings"]["estimator"] == {"kind": "plugin_estimator", "count": 3}


@pytest.mark.slow
@pytest.mark.usefixtures("site_directory")
def test_load_restores_the_settings_of_a_plugin_view(plugin_run):
    run_directory, _ = plugin_run

    assert mdating.load(run_directory).feature_pipeline.views["plugin_view"].leg == 5


@pytest.mark.slow
def test_load_names_the_package_of_a_missing_plugin(plugin_run):
    run_directory, _ = plugin_run
    assert "plugin_estimator" not in Estimator.get_registered_classes()

    with pytest.raises(MdatingError, match="needs the view plugin_view of the package palaeo-kit"):
        mdating.load(run_directory)


@pytest.mark.usefixtures("site_directory")
def test_build_of_a_builtin_view_does_not_import_plugins():
    View.build({"kind": "hinge"})

    assert PLUGIN_MODULE_NAME not in sys.modules


@pytest.mark.usefixtures("site_directory")
def test_build_of_an_unknown_kind_lists_plugins_without_importing_them():
    with pytest.raises(MdatingError, match=r"use one of .*plugin_view"):
        View.build({"kind": "palaeo_kit:PluginView"})

    assert PLUGIN_MODULE_NAME not in sys.modules


@pytest.mark.usefixtures("site_directory")
@pytest.mark.parametrize(
    ("kind", "expected_cause"), [("missing_class", "AttributeError"), ("wrong_kind", "of kind 'wrong_kind'")]
)
def test_build_names_the_package_of_a_broken_entry_point(kind, expected_cause):
    with pytest.raises(MdatingError, match=f"view {kind} of the package palaeo-kit.*{expected_cause}"):
        View.build({"kind": kind})
