from types import SimpleNamespace

import pytest

from mdating.evaluation.paper_comparison import compare_with_paper
from mdating.evaluation.published_results import PUBLISHED_DATASETS
from mdating.evaluation.splits import OuterFolds
from mdating.experiments.config import JobConfig
from tests.helpers.evaluation_data import make_entry
from tests.helpers.training import compose_config

DATASETS = {dataset.name: dataset for dataset in PUBLISHED_DATASETS}
EXPERIMENTS = {"KERTAS": "kertas_fusion", "MPS": "mps_augmentation", "EAA": "eaa_augmentation"}
OUTER_FOLDS = OuterFolds([], [], "by page")


def compose_settings(dataset_name):
    return JobConfig.from_hydra(compose_config(f"+experiment={EXPERIMENTS[dataset_name]}", "protocol=paper")).to_hydra()


def make_corpus(*, name="pages", layout="catalogue", file="1.jpg", is_generated=False):
    entries = [make_entry(page=SimpleNamespace(file=file))]
    return SimpleNamespace(name=name, layout=layout, entries=entries, is_generated=is_generated)


@pytest.fixture(scope="module")
def mps_settings():
    return compose_settings("MPS")


@pytest.mark.parametrize(("name", "expected"), [("KERTAS", 2098), ("MPS", 3267), ("EAA", 28)])
def test_class_sizes_add_up_to_published_total(name, expected):
    assert sum(DATASETS[name].class_sizes) == expected


@pytest.mark.parametrize("name", DATASETS)
def test_paper_protocol_has_settings_of_paper(name):
    comparison = compare_with_paper(
        make_corpus(), class_sizes=DATASETS[name].class_sizes, outer_folds=OUTER_FOLDS, settings=compose_settings(name)
    )

    assert (comparison.dataset.name, comparison.is_same_data) == (name, True)
    assert comparison.differences == ([] if name == "KERTAS" else ["validation.codebook_seeds is 1, not 6"])


@pytest.mark.parametrize(
    "corpus", [make_corpus(layout="mps"), make_corpus(name="MPS-2016"), make_corpus(file="a/MPS1300_0001.ppm")]
)
def test_compare_with_paper_calls_subset_not_comparable(corpus, mps_settings):
    comparison = compare_with_paper(corpus, class_sizes=[5, 5], outer_folds=OUTER_FOLDS, settings=mps_settings)

    assert comparison.caveat.startswith("They are not comparable with this run: this corpus has 10 pages in 2 classes")


@pytest.mark.parametrize("corpus", [make_corpus(name="stamps"), make_corpus(layout="kertas")])
def test_compare_with_paper_finds_nothing_for_other_corpus(corpus, mps_settings):
    assert compare_with_paper(corpus, class_sizes=[5, 5], outer_folds=OUTER_FOLDS, settings=mps_settings) is None


def test_compare_with_paper_reports_permuted_classes_and_catalogue_split(mps_settings):
    comparison = compare_with_paper(
        make_corpus(layout="mps"),
        class_sizes=sorted(DATASETS["MPS"].class_sizes),
        outer_folds=OuterFolds([], [], "by page", is_fixed=True),
        settings=mps_settings,
    )

    assert not comparison.is_same_data
    assert "the catalogue fixes the test pages" in comparison.differences
