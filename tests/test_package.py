"""The public names of `mdating`, and the content of its wheel."""

import email
import os
import subprocess
import sys
import typing
import zipfile

import pytest
import yaml
from hatchling.builders.wheel import WheelBuilder

import mdating
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.io.paths import WEIGHTS_DIRECTORY
from tests.helpers.paths import REPOSITORY_ROOT, STORED_MODELS_DIRECTORY


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    """The unpacked wheel."""
    directory = tmp_path_factory.mktemp("wheel").resolve()
    (wheel_path,) = WheelBuilder(str(REPOSITORY_ROOT)).build(directory=str(directory), versions=["standard"])
    with zipfile.ZipFile(wheel_path) as wheel:
        wheel.extractall(directory / "site")
    return directory / "site"


@pytest.fixture
def run_python_with_wheel(site_directory, tmp_path):
    def run_python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site_directory)}
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, env=environment, text=True)

    return run_python


def list_imported_modules(code):
    output = subprocess.check_output([sys.executable, "-c", f"import sys; {code}; print(*sys.modules)"], text=True)
    return set(output.split())


@pytest.mark.parametrize("name", mdating.__all__)
def test_public_name_is_importable(name):
    assert getattr(mdating, name).__name__ == name


def test_unknown_name_raises_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'Missing'"):
        _ = mdating.Missing


@pytest.mark.parametrize(
    ("function", "expected_type"),
    [(mdating.load, mdating.Model), (mdating.parse_date, mdating.DateRange), (mdating.pool, mdating.Volume)],
)
def test_public_function_annotations_resolve_to_public_types(function, expected_type):
    assert typing.get_type_hints(function)["return"] is expected_type


def test_citation_file_has_package_version():
    citation = yaml.safe_load((REPOSITORY_ROOT / "CITATION.cff").read_text(encoding="utf-8"))
    assert citation["version"] == mdating.__version__


def test_parse_date_does_not_import_torch():
    assert "torch" not in list_imported_modules("import mdating; mdating.parse_date('s. XIII')")


@pytest.mark.slow
def test_predict_does_not_import_training_libraries():
    page_path = STORED_MODELS_DIRECTORY / "generated-page.jpg"
    modules = list_imported_modules(f"import mdating; mdating.load().predict({str(page_path)!r})")
    assert not modules & {"kornia", "sympy", "hydra", "mdating.training"}


@pytest.mark.parametrize(("name", "max_bytes"), [("binet", 5e6), ("page_analysis", 5e6), ("latin", 30e6)])
def test_shipped_weights_are_within_size_limit(name, max_bytes):
    assert (WEIGHTS_DIRECTORY / f"{name}.safetensors").stat().st_size < max_bytes


def test_shipped_model_credits_its_data():
    assert "CC BY 4.0" in mdating.load().card["credit"]


@pytest.mark.slow
class TestWheel:
    def test_metadata_has_package_version(self, site_directory):
        (metadata_path,) = site_directory.glob("*.dist-info/METADATA")
        assert email.message_from_bytes(metadata_path.read_bytes())["Version"] == mdating.__version__

    def test_type_marker_is_included(self, site_directory):
        assert (site_directory / "mdating/py.typed").is_file()

    def test_configs_are_found_inside_package(self, site_directory, run_python_with_wheel):
        code = "from mdating.experiments.config_search import CONFIG_DIRECTORY; print(CONFIG_DIRECTORY)"
        assert run_python_with_wheel("-c", code).strip() == str(site_directory / "mdating/conf")

    def test_download_finds_catalogue_and_sources(self, run_python_with_wheel):
        code = "from mdating.corpus.downloads.latin import *; print(LatinDownload(Path()).describe_corpus())"
        assert "GitHub repositories" in run_python_with_wheel("-c", code)

    @pytest.mark.network
    def test_train_runs_outside_checkout(self, run_python_with_wheel):
        overrides = ["data.sample.manuscripts=8", "data.sample.pages=1", "compare.enabled=false", "fusion.lam=0.01"]
        output = run_python_with_wheel("-m", "mdating.train", "+experiment=kertas_fusion", *overrides)
        assert "Report, metrics, predictions and model are in" in output

    def test_predict_runs_outside_checkout(self, run_python_with_wheel, tmp_path):
        generate_page(0.5, 0, 0).save(tmp_path / "page.jpg")
        assert "page.jpg" in run_python_with_wheel("-m", "mdating", "predict", "page.jpg", "--report", "dates.html")
