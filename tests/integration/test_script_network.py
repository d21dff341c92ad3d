"""Training runs that train the script network, or that use a pretrained one."""

import csv
import random
import shutil
from collections import defaultdict
from statistics import mean

import pytest
import torch
from PIL import Image

import mdating
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.corpus.synthetic.sample import write_sample
from mdating.features.script.weights import read_script_weights
from mdating.inference.calibration import LogLinearCalibration
from mdating.training import fold_networks
from mdating.training.fold_networks import FoldNetworkTrainer
from tests.helpers.cli import read_csv_rows
from tests.helpers.page_copies import copy_page
from tests.helpers.training import run_training

pytestmark = pytest.mark.slow

PAGES_PER_MANUSCRIPT = 2
#: The pretrained network is trained on the first half of `corpus_directory`.
PRETRAINED_PAGE_COUNT = 12

FAST_OVERRIDES = ("ink.binarizer=otsu", "features.script.tiles=2", "augmentation.copies=0", "compare.enabled=false")
TINY_NETWORK_OVERRIDES = (
    "+experiment=script_network",
    "network.steps=4",
    "network.batch=8",
    "network.widths=[4,8,12]",
    "network.pitch=12",
    *FAST_OVERRIDES,
)


def read_catalogue(corpus_directory):
    return read_csv_rows(corpus_directory / "catalogue.csv")


def write_catalogue(path, rows, *, corpus_directory):
    """Write `rows` as a catalogue of `corpus_directory`, and return the overrides that select it."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return f"data.root={corpus_directory}", f"data.catalogue={path}"


def replace_dates(rows, manuscript_years):
    """Keep only the file and manuscript of each row, and date each manuscript by `manuscript_years`."""
    return [
        {"file": row["file"], "manuscript": row["manuscript"], "date": manuscript_years[index // PAGES_PER_MANUSCRIPT]}
        for index, row in enumerate(rows)
    ]


def get_collection_name(row):
    return f"collection {int(row['manuscript'][-2:]) % 4}"


def add_citation_columns(row):
    return row | {
        "collection": get_collection_name(row),
        "kind": "book",
        "shelfmark": f"<{row['manuscript']}>",
        "holder": "Lyon",
        "link": "https://example.org/ms",
        "credit": "Example Library",
        "licence": "CC0",
    }


def read_predictions(run_directory):
    return read_csv_rows(run_directory / "predictions.csv")


def read_network_manuscripts(run_directory):
    return read_script_weights(run_directory).provenance.manuscripts


def compute_error_relative_to_median(metrics):
    return metrics["mae"] / metrics["results"]["always the median"]["mae"]


@pytest.fixture(scope="module")
def pretrained_run_directory(corpus_directory, tmp_path_factory):
    """The directory of a run that trained a network on the first six manuscripts of `corpus_directory`."""
    root = tmp_path_factory.mktemp("pretrained")
    rows = [add_citation_columns(row) for row in read_catalogue(corpus_directory)[:PRETRAINED_PAGE_COUNT]]
    data_overrides = write_catalogue(root / "catalogue.csv", rows, corpus_directory=corpus_directory)
    run_training(root / "run", *data_overrides, *TINY_NETWORK_OVERRIDES, "split.folds=2", "views=[hinge,script]")
    return root / "run"


@pytest.fixture(scope="module")
def errors_by_collection(pretrained_run_directory):
    """The signed error of each prediction of the pretrained run, in years."""
    errors = defaultdict(list)
    for row in read_predictions(pretrained_run_directory):
        true_year = (int(row["not_before"]) + int(row["not_after"])) / 2
        errors[get_collection_name(row)].append(int(row["year"]) - true_year)
    return errors


@pytest.fixture(scope="module")
def large_corpus_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("large") / "corpus"
    return write_sample(directory, manuscript_count=24, pages_per_manuscript=PAGES_PER_MANUSCRIPT)


def train_on_large_corpus(corpus_directory, output_directory, *, shuffle_dates):
    """Train a network that is just large enough to learn, and return the metrics."""
    rows = read_catalogue(corpus_directory)
    years = [row["not_before"] for row in rows[::PAGES_PER_MANUSCRIPT]]
    if shuffle_dates:
        years = random.Random(0).sample(years, len(years))
    catalogue_path = output_directory / "catalogue.csv"
    return run_training(
        output_directory / "run",
        *write_catalogue(catalogue_path, replace_dates(rows, years), corpus_directory=corpus_directory),
        "+experiment=script_network",
        *FAST_OVERRIDES,
        "network.steps=40",
        "network.last_factor=1",
        "network.batch=8",
        "network.widths=[8,16,24]",
        "features.script.tiles=4",
        "views=[script]",
        "split.folds=3",
    )


def test_train_separates_network_calibration_and_test_pages_in_each_fold(corpus_directory, tmp_path, monkeypatch):
    # Each manuscript has its own year, so a set of years identifies a set of manuscripts.
    fold_count = 3
    all_years = [1200 + 20 * index for index in range(12)]
    rows = replace_dates(read_catalogue(corpus_directory), all_years)
    for index, row in enumerate(rows):
        row["fold"] = index // PAGES_PER_MANUSCRIPT % fold_count

    network_years = []
    calibration_years = []
    original_train = fold_networks.train_script_network
    original_fit = LogLinearCalibration.fit

    def record_training(dataset, page_indices, *args, **kwargs):
        network_years.append(set(dataset.date_ranges[page_indices, 0].tolist()))
        return original_train(dataset, page_indices, *args, **kwargs)

    def record_calibration(held_out, *args, **kwargs):
        calibration_years.append(set(held_out.date_ranges[:, 0].tolist()))
        return original_fit(held_out, *args, **kwargs)

    monkeypatch.setattr(fold_networks, "train_script_network", record_training)
    monkeypatch.setattr(LogLinearCalibration, "fit", record_calibration)
    data_overrides = write_catalogue(tmp_path / "catalogue.csv", rows, corpus_directory=corpus_directory)

    run_training(tmp_path / "run", *data_overrides, *TINY_NETWORK_OVERRIDES, "views=[script]")

    for fold_index in range(fold_count):
        test_years = all_years[fold_index::fold_count]
        assert sorted([*network_years[fold_index], *calibration_years[fold_index], *test_years]) == all_years
    # The final model uses all pages.
    assert network_years[fold_count] == set(all_years)
    assert calibration_years[fold_count] == set(all_years)


def test_train_learns_true_dates(large_corpus_directory, tmp_path):
    metrics = train_on_large_corpus(large_corpus_directory, tmp_path, shuffle_dates=False)

    assert compute_error_relative_to_median(metrics) < 0.5


def test_train_cannot_learn_shuffled_dates_from_a_network_that_memorizes(large_corpus_directory, tmp_path, monkeypatch):
    original_compute_vectors = FoldNetworkTrainer._compute_embeddings

    def append_memorized_dates(trainer, weights, dataset):
        """Add a feature that holds the date of each training page of the network, so that any leak would show."""
        training_hashes = weights.provenance.pixel_hashes
        is_training_page = torch.tensor([pixel_hash in training_hashes for pixel_hash in dataset.pixel_hashes])
        centered_years = dataset.date_ranges.mean(1) - dataset.date_ranges.mean()
        memorized_dates = centered_years / 100 * is_training_page
        return torch.cat([original_compute_vectors(trainer, weights, dataset), memorized_dates.view(-1, 1, 1)], -1)

    monkeypatch.setattr(FoldNetworkTrainer, "_compute_embeddings", append_memorized_dates)

    metrics = train_on_large_corpus(large_corpus_directory, tmp_path, shuffle_dates=True)

    assert compute_error_relative_to_median(metrics) > 0.85
    assert metrics["coverage80"] > 0.6


def test_model_file_embeds_the_network_and_flags_its_training_pages(
    pretrained_run_directory, corpus_directory, tmp_path
):
    model = mdating.load(shutil.copy(pretrained_run_directory / "model.safetensors", tmp_path))
    training_page = corpus_directory / read_predictions(pretrained_run_directory)[0]["file"]

    training_dating, new_dating = model.predict([training_page, generate_page(0.5, 77, 0)])

    assert "learned from this page" in training_dating.note
    assert "learned from this page" not in new_dating.note


def test_predict_cites_the_nearest_training_manuscript(pretrained_run_directory):
    (dating,) = mdating.load(pretrained_run_directory).predict([generate_page(0.5, 77, 0)])

    assert dating.nearest[0].citation == f"Lyon, <{dating.nearest[0].manuscript}>"


def test_read_script_weights_lists_the_training_manuscripts(pretrained_run_directory):
    assert len(read_network_manuscripts(pretrained_run_directory)) == 6


def test_model_card_gives_the_bias_of_each_collection(pretrained_run_directory, errors_by_collection):
    expected_biases = {name: mean(errors) for name, errors in errors_by_collection.items()}

    card = mdating.load(pretrained_run_directory).card

    assert {row["collection"]: row["bias"] for row in card["by_collection"]} == pytest.approx(expected_biases)


def test_model_card_gives_the_mean_error_over_collections(pretrained_run_directory, errors_by_collection):
    collection_maes = [mean(map(abs, errors)) for errors in errors_by_collection.values()]

    card = mdating.load(pretrained_run_directory).card

    assert card["means_over"]["collections"]["mae"] == pytest.approx(mean(collection_maes))


def test_model_card_lists_the_sources_and_kinds_of_the_catalogue(pretrained_run_directory):
    card = mdating.load(pretrained_run_directory).card

    assert card["sources"] == [{"credit": "Example Library", "licence": "CC0", "pages": PRETRAINED_PAGE_COUNT}]
    assert [row["kind"] for row in card["by_kind"]] == ["book"]


@pytest.mark.parametrize(
    ("weights_setting", "overrides", "expected_manuscript_count"),
    [
        pytest.param("features.script.weights", FAST_OVERRIDES, 6, id="frozen"),
        pytest.param("network.initial_weights", TINY_NETWORK_OVERRIDES, 12, id="fine_tuned"),
    ],
)
def test_train_excludes_the_pages_of_a_pretrained_network_from_the_scores(
    weights_setting, overrides, expected_manuscript_count, pretrained_run_directory, corpus_directory, tmp_path
):
    metrics = run_training(
        tmp_path,
        f"data.root={corpus_directory}",
        "views=[hinge,script]",
        "split.folds=2",
        *overrides,
        f"{weights_setting}={pretrained_run_directory}",
    )

    scored_manuscripts = {row["manuscript"] for row in read_predictions(tmp_path)}
    assert (metrics["pages"], metrics["tested"]) == (24, 12)
    assert scored_manuscripts.isdisjoint(read_network_manuscripts(pretrained_run_directory))
    assert any("left out of all scores" in note for note in metrics["notes"])
    assert len(read_network_manuscripts(tmp_path)) == expected_manuscript_count


def train_with_pretrained_network(rows, pretrained_run_directory, corpus_directory, directory, *overrides):
    return run_training(
        directory / "run",
        *write_catalogue(directory / "catalogue.csv", rows, corpus_directory=corpus_directory),
        "views=[hinge,script]",
        f"features.script.weights={pretrained_run_directory}",
        *FAST_OVERRIDES,
        *overrides,
    )


def test_train_does_not_score_a_renamed_crop_of_a_page_of_the_network(
    pretrained_run_directory, corpus_directory, tmp_path
):
    rows = read_catalogue(corpus_directory)
    image = Image.open(corpus_directory / rows[0]["file"])
    copy_page(image, box=(0, 0, 1, 0.6), zoom=0.8).save(tmp_path / "crop.jpg")
    crop_row = rows[0] | {"file": tmp_path / "crop.jpg", "manuscript": "renamed"}
    new_rows = rows[PRETRAINED_PAGE_COUNT::PAGES_PER_MANUSCRIPT]

    metrics = train_with_pretrained_network([crop_row, *new_rows], pretrained_run_directory, corpus_directory, tmp_path)

    assert (metrics["pages"], metrics["tested"]) == (7, 6)
    assert len(mdating.load(tmp_path / "run").training_signatures) == PRETRAINED_PAGE_COUNT + 7


def test_train_drops_the_view_of_a_network_that_has_seen_all_pages(
    pretrained_run_directory, corpus_directory, tmp_path
):
    rows = read_catalogue(corpus_directory)[:PRETRAINED_PAGE_COUNT]

    metrics = train_with_pretrained_network(rows, pretrained_run_directory, corpus_directory, tmp_path)

    assert metrics["settings"]["views"] == ["hinge"]
    assert any("does without" in note for note in metrics["notes"])


@pytest.mark.parametrize("overrides", ["views=[script]", "estimator=svm", "estimator=fusion fusion.hierarchy=a1"])
def test_train_gives_no_score_if_the_network_has_seen_all_pages(
    overrides, pretrained_run_directory, corpus_directory, tmp_path
):
    rows = read_catalogue(corpus_directory)[:PRETRAINED_PAGE_COUNT]

    with pytest.raises(SystemExit, match=r"left to score.* trained on all 12"):
        train_with_pretrained_network(rows, pretrained_run_directory, corpus_directory, tmp_path, *overrides.split())

    assert not (tmp_path / "run/metrics.json").exists()


@pytest.mark.parametrize(
    ("unseen_count", "overrides"),
    [(1, "estimator=svm svm.C=[1,2]"), (2, "estimator=fusion fusion.hierarchy=a1 fusion.lam=0.01")],
)
def test_train_scores_only_the_few_unseen_manuscripts(
    unseen_count, overrides, pretrained_run_directory, corpus_directory, tmp_path
):
    rows = read_catalogue(corpus_directory)[: PRETRAINED_PAGE_COUNT + unseen_count * PAGES_PER_MANUSCRIPT]
    overrides = [*overrides.split(), "report.export=csv"]

    metrics = train_with_pretrained_network(rows, pretrained_run_directory, corpus_directory, tmp_path, *overrides)

    files = [row["file"] for row in rows]
    assert [row["file"] for row in read_predictions(tmp_path / "run")] == files[PRETRAINED_PAGE_COUNT:]
    assert [page["file"] for page in metrics["learned_pages"]] == files[:PRETRAINED_PAGE_COUNT]
    assert (metrics["validation"]["score"] is None) == (unseen_count == 1)
    assert "left out of all scores" in read_csv_rows(tmp_path / "run/tables/held-out-pages.csv")[0]["notes"]


def test_train_with_catalogue_split_keeps_test_pages_out_of_the_network(corpus_directory, tmp_path):
    rows = read_catalogue(corpus_directory)[:16]
    for index, row in enumerate(rows):
        row["split"] = "train" if index < 12 else "test"
    catalogue_overrides = write_catalogue(tmp_path / "catalogue.csv", rows, corpus_directory=corpus_directory)

    run_training(tmp_path / "run", *catalogue_overrides, "views=[script]", *TINY_NETWORK_OVERRIDES)

    assert set(read_network_manuscripts(tmp_path / "run")) <= {row["manuscript"] for row in rows[:12]}


def test_train_makes_new_folds_if_all_unseen_pages_share_one_fold(pretrained_run_directory, corpus_directory, tmp_path):
    rows = read_catalogue(corpus_directory)
    for index, row in enumerate(rows):
        is_seen = index < PRETRAINED_PAGE_COUNT
        row["fold"] = index // PAGES_PER_MANUSCRIPT % 2 if is_seen else 2

    metrics = run_training(
        tmp_path / "run",
        *write_catalogue(tmp_path / "catalogue.csv", rows, corpus_directory=corpus_directory),
        "views=[script]",
        f"features.script.weights={pretrained_run_directory}",
        *FAST_OVERRIDES,
    )

    assert metrics["tested"] == 12
    assert "stratified" in metrics["folds"]


@pytest.mark.parametrize(
    "estimator_overrides",
    [
        pytest.param(("estimator=svm", "svm.C=1"), id="svm"),
        pytest.param(("estimator=fusion", "fusion.hierarchy=[[hinge,script],tcc]", "fusion.lam=0.01"), id="fusion"),
    ],
)
def test_train_uses_fold_networks_with_other_estimators(estimator_overrides, corpus_directory, tmp_path):
    metrics = run_training(
        tmp_path,
        f"data.root={corpus_directory}",
        *TINY_NETWORK_OVERRIDES,
        *estimator_overrides,
        "views=[hinge,script,tcc]",
        "split.folds=2",
    )

    assert compute_error_relative_to_median(metrics) < 0.8


def test_train_rejects_initial_weights_without_a_network(tmp_path):
    weights_path = tmp_path / "notes.txt"
    weights_path.write_text("no weights")

    with pytest.raises(SystemExit, match="not a model file with a script network"):
        run_training(tmp_path / "run", *TINY_NETWORK_OVERRIDES, f"network.initial_weights={weights_path}")


def test_train_rejects_tiles_that_exceed_the_memory_limit(corpus_directory, tmp_path):
    with pytest.raises(SystemExit, match=r"lower features\.script\.tiles or augmentation\.copies"):
        run_training(
            tmp_path, f"data.root={corpus_directory}", "+experiment=script_network", "features.script.tiles=9000"
        )
