"""Whole runs of `python -m mdating.train`, on generated pages."""

import json
import re

import pytest
import torch
from omegaconf import OmegaConf
from PIL import Image

import mdating
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.experiments.job import run_job
from mdating.models.estimators.fusion_hierarchy import resolve_hierarchies
from tests.helpers.cli import read_csv_rows
from tests.helpers.training import compose_config, run_training

pytestmark = pytest.mark.slow

FAST_OVERRIDES = ("ink.binarizer=otsu", "views=[hinge]")
PAGE_COUNT = 24


def read_metrics(run_directory):
    return json.loads((run_directory / "metrics.json").read_text())


class TestRecommendedRun:
    def test_metrics_describe_data_and_version(self, recommended_run_directory):
        metrics = read_metrics(recommended_run_directory)
        assert metrics["pages"] == PAGE_COUNT
        assert metrics["split"] == "manuscript"
        assert metrics["version"] == mdating.__version__
        assert {"features", "evaluation"} < metrics["seconds"].keys()

    def test_interval_error_matches_predictions(self, recommended_run_directory):
        rows = read_csv_rows(recommended_run_directory / "predictions.csv")
        errors = []
        for row in rows:
            year = int(row["year"])
            errors.append(max(0, int(row["not_before"]) - year, year - int(row["not_after"])))
        assert len(errors) == PAGE_COUNT
        assert read_metrics(recommended_run_directory)["interval_error"] == pytest.approx(sum(errors) / PAGE_COUNT)

    def test_model_outperforms_median_baseline(self, recommended_run_directory):
        metrics = read_metrics(recommended_run_directory)
        assert {"thumbnail", "pages shuffled"} < metrics["results"].keys()
        assert metrics["interval_error"] < 0.5 * metrics["results"]["always the median"]["interval_error"]

    @pytest.mark.parametrize("name", ["metrics.json", "predictions.csv", "report.html"])
    def test_output_labels_pages_as_generated(self, recommended_run_directory, name):
        assert "not KERTAS" in (recommended_run_directory / name).read_text(encoding="utf-8")

    def test_report_is_self_contained(self, recommended_run_directory):
        html = (recommended_run_directory / "report.html").read_text(encoding="utf-8")
        assert not re.search(r"""(src|href)=["'](?!data:)""", html)

    def test_training_pages_are_binarized_in_float32(self, recommended_run_directory):
        assert not OmegaConf.load(recommended_run_directory / ".hydra/config.yaml").ink.int8

    @pytest.mark.skipif(not torch.cuda.is_available(), reason="CUDA is not available")
    def test_cuda_predictions_match_cpu(self, recommended_run_directory, corpus_directory):
        years_by_device = {}
        for device in ("cpu", "cuda"):
            datings = mdating.load(recommended_run_directory, device).predict(corpus_directory)
            years_by_device[device] = [dating.year for dating in datings]
        assert len(years_by_device["cuda"]) == PAGE_COUNT
        assert years_by_device["cuda"] == pytest.approx(years_by_device["cpu"], abs=3)


@pytest.mark.network
class TestFusionPaper:
    @pytest.fixture(scope="class")
    @classmethod
    def run_directory(cls, corpus_directory, tmp_path_factory):
        run_directory = tmp_path_factory.mktemp("fusion")
        overrides = ["+experiment=kertas_fusion", f"data.root={corpus_directory}", "fusion.lam=[0.01,0.02]"]
        overrides += [f"features.{view}.tiles=2" for view in ("gabor", "hog", "resnet18")]
        run_training(run_directory, *overrides)
        return run_directory

    @pytest.mark.parametrize("mode", ["supervised", "unsupervised"])
    def test_results_contain_each_ablation(self, run_directory, mode):
        names = ["gabor", "edge_hinge", "hog", "resnet18", "concatenated", "fused", "a1", "a2", "a3", "a4", "a5"]
        assert {f"{name}, {mode}" for name in names} < read_metrics(run_directory)["results"].keys()

    def test_main_result_is_supervised_a5(self, run_directory):
        metrics = read_metrics(run_directory)
        assert metrics["mae"] == metrics["results"]["a5, supervised"]["mae"]

    def test_report_contains_embedding_plot(self, run_directory):
        assert "t-SNE" in (run_directory / "report.html").read_text(encoding="utf-8")

    def test_model_dates_late_page_as_late(self, run_directory):
        (dating,) = mdating.load(run_directory).predict(generate_page(0.9, 50, 0))
        assert dating.year > 1400


class TestAugmentationPaper:
    @pytest.fixture(scope="class", params=[("mps_augmentation", "junclets"), ("eaa_augmentation", "hinge")], ids=str)
    @classmethod
    def run_directory(cls, request, tmp_path_factory):
        name, view = request.param
        run_directory = tmp_path_factory.mktemp(name, numbered=False)
        overrides = [
            "data.sample.manuscripts=12",
            "augmentation.copies=1",
            "validation.seeds=2",
            "codebook.size=[4,25]",
        ]
        run_training(run_directory, f"+experiment={name}", f"views=[{view}]", *overrides)
        return run_directory

    def test_metrics_compare_each_view(self, run_directory):
        expected_views = {"junclets", "tcc", "deltahinge", "quadhinge", "cohinge", "hinge"}
        assert read_metrics(run_directory)["augmentation"].keys() == expected_views

    def test_validation_error_varies_between_folds(self, run_directory):
        assert read_metrics(run_directory)["results"]["tcc, augmented"]["validation"]["mae"]["sd"] > 0

    def test_model_predicts_years_in_era_of_corpus(self, run_directory):
        (dating,) = mdating.load(run_directory).predict(generate_page(0.5, 50, 0))
        assert (dating.year < 0) == (run_directory.name == "eaa_augmentation")


class TestKertasFileNames:
    """A corpus with the Hijri century in each file name, rare centuries, a corrupt file and a blank page."""

    @pytest.fixture(scope="class")
    @classmethod
    def run_directory(cls, tmp_path_factory):
        root = tmp_path_factory.mktemp("kertas")
        for index, century in enumerate([3] * 6 + [7] * 6 + [12, 14, 14]):
            generate_page(century / 14, index, 0).save(root / f"{century:02}{index:04}.jpg")
        (root / "070100.jpg").write_bytes(b"not an image")
        Image.new("L", (500, 700), 210).save(root / "070101.jpg")
        run_directory = tmp_path_factory.mktemp("kertas_run")
        run_training(run_directory, f"data.root={root}", "estimator=fusion", "fusion.hierarchy=a1", *FAST_OVERRIDES)
        return run_directory

    def test_split_is_by_page_with_warning(self, run_directory):
        metrics = read_metrics(run_directory)
        assert (metrics["pages"], metrics["split"], metrics["generated"]) == (15, "page", False)
        assert "No manuscripts are named" in " ".join(metrics["notes"])

    def test_unusable_pages_are_listed(self, run_directory):
        rows = read_csv_rows(run_directory / "skipped.csv")
        assert [row["reason"].partition(":")[0] for row in rows] == ["unreadable", "no_text"]

    def test_predictions_are_midpoints_of_hijri_centuries(self, run_directory):
        rows = read_csv_rows(run_directory / "predictions.csv")
        assert {int(row["year_ah"]) % 100 for row in rows} <= set(range(45, 56))


def test_results_depend_only_on_seed(corpus_directory, tmp_path):
    overrides = [f"data.root={corpus_directory}", "estimator=fusion", "fusion.hierarchy=a1", "compare.enabled=false"]
    results = []
    for index, seed in enumerate([1, 1, 2]):
        results.append(run_training(tmp_path / str(index), *overrides, *FAST_OVERRIDES, f"seed={seed}")["results"])
    assert results[0] == results[1]
    assert results[0] != results[2]


def test_hierarchy_search_selects_a_candidate(corpus_directory, tmp_path):
    overrides = [f"data.root={corpus_directory}", "ink.binarizer=otsu", "split.holdout=true"]
    overrides += ["estimator=fusion", "fusion.hierarchy=search", "fusion.lam=0.01", "views=[hinge,tcc,edge_hinge]"]
    selected_hierarchy = run_training(tmp_path, *overrides)["settings"]["estimator"]["hierarchy"]
    candidates = resolve_hierarchies("search", ["hinge", "tcc", "edge_hinge"])
    assert selected_hierarchy in json.loads(json.dumps(list(candidates)))


def test_run_creates_all_tensors_on_requested_device(corpus_directory, device, tmp_path):
    with torch.device("cpu"):
        config_values = compose_config(f"data.root='{corpus_directory}'", f"device={device}", "split.holdout=true")
    run_job(config_values, tmp_path)
    datings = mdating.load(tmp_path, str(device)).predict(corpus_directory)
    assert len(datings) == PAGE_COUNT
    assert all(dating.earliest <= dating.year <= dating.latest for dating in datings)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["data.root=/no/such/corpus"], "/no/such/corpus does not exist"),
        (["data.periods=100000", "data.sample={manuscripts:5,pages:1}", "views=[hinge]"], "one period"),
        (["device=cuda:99"], "cuda:99 is not available"),
    ],
)
def test_unusable_data_or_device_gives_one_line_error(overrides, message, tmp_path):
    with pytest.raises(SystemExit, match=message) as raised:
        run_training(tmp_path, *overrides)
    assert "\n" not in str(raised.value)


def test_augmentation_limit_reduces_copies(corpus_directory, tmp_path):
    overrides = [f"data.root={corpus_directory}", *FAST_OVERRIDES, "compare.enabled=false"]
    limited_metrics = run_training(tmp_path / "limited", *overrides, "augmentation.limit=71")
    expected_metrics = run_training(tmp_path / "one_copy", *overrides, "augmentation.copies=1")
    assert "the copies of each page are cut to 1." in " ".join(limited_metrics["notes"])
    assert limited_metrics["mae"] == expected_metrics["mae"]
