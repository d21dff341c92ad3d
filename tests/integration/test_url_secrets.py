"""No command prints or writes the passwords and tokens in the URLs that it is given."""

from unittest.mock import Mock

import pytest

from mdating import train
from mdating.corpus.corpus import load_corpus
from mdating.inference.model_file import load_model
from mdating.io.atomic_write import write_text
from tests.helpers.cli import run_cli
from tests.helpers.iiif_server import SECRET, MockServer, add_credentials, install_fake_clock, list_files, make_manifest
from tests.helpers.paths import STORED_MODELS_DIRECTORY

pytestmark = pytest.mark.slow

FAST_TRAINING_OVERRIDES = [
    "ink.binarizer=otsu",
    "views=[hinge]",
    "augmentation.copies=0",
    "split.holdout=true",
    "validation.folds=2",
]


@pytest.fixture
def server(monkeypatch):
    install_fake_clock(monkeypatch)
    with MockServer() as mock_server:
        yield mock_server


@pytest.fixture
def year_by_manifest_url(server, corpus_directory):
    """Six manifests that need a token, each with one generated page and one missing image."""
    year_by_url = {}
    for index, entry in enumerate(load_corpus(corpus_directory).entries[::4]):
        query = f"?id={index}&token={SECRET}"
        resources = [{"id": f"{server.url}/image{query}"}, {"id": f"{server.url}/missing{query}"}]
        server.responses[f"/image{query}"] = [entry.page.path.read_bytes()]
        server.responses[f"/manifest{query}"] = [make_manifest(3, resources)]
        year_by_url[add_credentials(f"{server.url}/manifest{query}")] = entry.dates.not_before
    return year_by_url


@pytest.fixture
def output_directory(tmp_path, monkeypatch):
    """The working directory, which also contains the cache."""
    directory = tmp_path / "output"
    directory.mkdir()
    monkeypatch.chdir(directory)
    monkeypatch.setenv("XDG_CACHE_HOME", str(directory / "cache"))
    return directory


@pytest.fixture
def manifest_url(year_by_manifest_url):
    return next(iter(year_by_manifest_url))


@pytest.fixture
def forbidden_url(server):
    return add_credentials(f"{server.url}/forbidden?key={SECRET}")


@pytest.fixture
def corpus_root(year_by_manifest_url, manifest_url, forbidden_url, tmp_path):
    """A corpus whose catalogue has URLs in two columns, with one inaccessible and one undated row."""
    catalogue_lines = ["file,date,source"]
    catalogue_lines += [f"{url},{year},{url}" for url, year in year_by_manifest_url.items()]
    catalogue_lines += [f"{forbidden_url},1300,", f"{manifest_url}&v=2,,"]
    write_text(tmp_path / "corpus/catalogue.csv", "\n".join(catalogue_lines))
    return tmp_path / "corpus"


@pytest.fixture
def find_leaks(output_directory, capfd):
    """A function that lists where the secret occurs: in files, file names, the console or an exit message."""

    def list_leaking_sources(exit_code):
        output_paths = list_files(output_directory)
        text_by_source = {str(path): path.read_bytes().decode(errors="replace") for path in output_paths}
        text_by_source["file names"] = " ".join(map(str, output_paths))
        text_by_source["exit code"] = str(exit_code)
        text_by_source["console"] = " ".join(capfd.readouterr())
        secret_prefix = SECRET[:6]  # A truncated secret is a leak too.
        return [source for source, text in text_by_source.items() if secret_prefix in text]

    return list_leaking_sources


def run_train_command(*arguments):
    """Run `mdating.train`, and return its exit code or error message."""
    try:
        train.main(list(arguments))
    except SystemExit as system_exit:
        return system_exit.code
    return 0


def run_predict_command(*arguments):
    return run_cli("predict", *arguments, "--model", STORED_MODELS_DIRECTORY / "format1-ordinal.safetensors")


def test_train_sweep_redacts_credentials(server, corpus_root, manifest_url, output_directory, find_leaks):
    overrides = [f"name='{manifest_url}'", f"data.credit=From {manifest_url}.", f"data.root={corpus_root}"]
    overrides += [*FAST_TRAINING_OVERRIDES, "hydra.sweep.dir=sweep", "hydra.sweep.subdir=${name}"]
    exit_code = run_train_command("-m", *overrides)

    # The outputs that could contain a secret were written.
    output_names = {path.name for path in list_files(output_directory)}
    assert {"ranking.csv", "multirun.yaml", "skipped.csv", "report.html"} <= output_names
    (model_path,) = output_directory.rglob("model.safetensors")
    reference_files = {reference.file for reference in load_model(model_path).calibrated_pipeline.references}
    reference_urls = [file.partition("&")[0] for file in sorted(reference_files)]
    assert reference_urls == [f"{server.url}/manifest?id={index}" for index in range(6)]
    assert find_leaks(exit_code) == []


@pytest.mark.parametrize("prefix", ["data.root=", ""])
def test_train_error_redacts_credentials(prefix, manifest_url, find_leaks):
    exit_code = run_train_command(prefix + manifest_url)
    assert exit_code.startswith("mdating: ")
    assert find_leaks(exit_code) == []


def test_predict_redacts_credentials(manifest_url, forbidden_url, output_directory, find_leaks):
    options = ["--pool-each", "--out", "dates.json", "--report", "report.html"]
    exit_code = run_predict_command(manifest_url, forbidden_url, *options)
    assert "/manifest?id=0" in (output_directory / "dates.json").read_text()
    assert find_leaks(exit_code) == []


def test_predict_journal_redacts_credentials(manifest_url, forbidden_url, output_directory, find_leaks, monkeypatch):
    monkeypatch.setattr("mdating.cli.predict.write_predictions", Mock(side_effect=KeyboardInterrupt))
    exit_code = run_predict_command(manifest_url, forbidden_url, "--out", "dates.csv", "--report", "report.html")
    assert '"nearest"' in (output_directory / "dates.csv.partial.jsonl").read_text()
    assert find_leaks(exit_code) == []


def test_binarize_redacts_credentials(manifest_url, output_directory, find_leaks):
    exit_code = run_cli("binarize", manifest_url, "--method", "otsu", "--out", "masks")
    assert list(output_directory.glob("masks/*.png"))
    assert find_leaks(exit_code) == []


def test_check_redacts_credentials(corpus_root, find_leaks):
    exit_code = run_cli("check", corpus_root)
    assert exit_code in (0, 1)  # an exit status, and not the message of a failure before the report
    assert find_leaks(exit_code) == []


def test_usage_error_redacts_credentials(corpus_root, manifest_url, find_leaks):
    exit_code = run_cli("check", corpus_root, manifest_url)
    assert exit_code == 2
    assert find_leaks(exit_code) == []


@pytest.mark.parametrize("template", ["file,date,page\n{url},1300,9\nx.jpg,{url},\n", "{long_url},1300\n"])
def test_catalogue_error_redacts_credentials(template, server, corpus_root, manifest_url, find_leaks):
    # With a long user name, a message that truncates the cell would end inside the password.
    long_url = add_credentials(f"{server.url}/manifest", user_name="annabel.smiths")
    catalogue_path = corpus_root / "invalid/dates.csv"
    write_text(catalogue_path, template.format(url=manifest_url, long_url=long_url))
    exit_code = run_cli("check", corpus_root, "--catalogue", catalogue_path)
    assert "dates.csv" in exit_code
    assert find_leaks(exit_code) == []
