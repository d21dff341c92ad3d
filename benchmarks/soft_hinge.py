"""Compare the soft Hinge with the exact one: the agreement of their histograms, and their dating errors."""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from mdating.corpus.corpus import Corpus, load_corpus
from mdating.evaluation.significance import compare_paired_scores
from mdating.evaluation.splits import SplitConfig, make_outer_folds
from mdating.features.contours import Contours
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.hinges import HingeView, hinge
from mdating.features.soft_hinge import SoftHingeView, soft_hinge
from mdating.ink.binet import binet_logits
from mdating.ink.preprocessing import PreprocessedPage, PreprocessingConfig
from mdating.models.estimators.ordinal import OrdinalEstimator
from mdating.models.pipeline import Pipeline
from mdating.report.console import exit_on_user_error, make_console, print_tables
from mdating.report.table import Table
from mdating.runtime.devices import describe_device, resolve_device
from mdating.training.cross_validation import cross_validate
from mdating.training.dataset import TrainingDataset, assemble_dataset
from mdating.training.model_selection import ValidationConfig

#: The recommended model's crop and scale, with the faster binarizer and without the page analysis networks.
_PREPROCESSING = PreprocessingConfig(
    binarizer="sauvola", extent="text", line_pitch=40, scale_by="letters", survey=False
)
_SPLIT = SplitConfig(by="manuscript")


def main(arguments: Sequence[str] | None = None) -> None:
    """Extract both histograms from a corpus, and print their agreement and their held-out errors.

    Args:
        arguments: Command-line arguments. Defaults to those of the process.
    """
    parser = argparse.ArgumentParser("python -m benchmarks.soft_hinge", description=__doc__)
    parser.add_argument("corpus", type=Path, help="directory of dated pages")
    parser.add_argument("--pages-per-manuscript", type=int, default=2, help="use the first so many pages of each")
    parser.add_argument("--max-pages", type=int, help="use only the first so many of those pages")
    parser.add_argument("--probability-pages", type=int, default=12, help="pages to compare on BiNet's output")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args(arguments)

    corpus = _select_first_pages(load_corpus(options.corpus), options.pages_per_manuscript)
    corpus = replace(corpus, entries=corpus.entries[: options.max_pages])
    device = resolve_device(options.device)
    views = {view.kind: view for view in (HingeView(), SoftHingeView())}
    feature_pipeline = FeaturePipeline(_PREPROCESSING, views, device)
    results = feature_pipeline.extract_features([entry.page for entry in corpus.entries])
    dataset = assemble_dataset(corpus, feature_pipeline, results, split=_SPLIT, periods="auto")

    stride = max(1, len(dataset.pages) // options.probability_pages)
    probability_pages = dataset.pages[::stride][: options.probability_pages]
    outputs = feature_pipeline.map_pages(probability_pages, _compute_binet_histograms)
    pairs = [pair for _, pair in outputs if pair is not None]
    agreement_rows = [
        ["Sauvola's masks", *_format_agreement(*dataset.samples.views.values())],
        ["BiNet's probabilities", *_format_agreement(*torch.cat(pairs, 1))],
    ]
    agreement_headers = ["Input", "Pages", "Intersection, mean", "least", "Correlation, mean", "least"]
    error_headers = ["View", "Pages", "Manuscripts", "MAE", "Against hinge"]
    tables = [
        Table("Agreement with the exact Hinge", agreement_headers, agreement_rows),
        Table(f"Errors on held-out manuscripts, {describe_device(device)}", error_headers, _score_views(dataset)),
    ]
    print_tables(make_console(), tables)


def _select_first_pages(corpus: Corpus, max_page_count: int) -> Corpus:
    page_counts: Counter[str] = Counter()
    entries = []
    for entry in corpus.entries:
        manuscript = entry.manuscript or entry.page.file
        page_counts[manuscript] += 1
        if page_counts[manuscript] <= max_page_count:
            entries.append(entry)
    return replace(corpus, entries=entries)


def _compute_binet_histograms(pages: list[PreprocessedPage]) -> list[Tensor]:
    """Stack the exact Hinge of each page's mask and the soft Hinge of its probabilities, to shape (2, 1, D)."""
    pairs = []
    for page in pages:
        logits = binet_logits(page.grey)
        pairs.append(torch.stack([hinge(Contours(logits > 0)), soft_hinge(logits.sigmoid())]))
    return pairs


def _format_agreement(exact_histograms: Tensor, soft_histograms: Tensor) -> list[str]:
    """Format the page count, and the mean and least histogram intersection and Pearson correlation of a page."""
    intersections = torch.minimum(exact_histograms, soft_histograms).sum(1)
    uniform_frequency = 1 / exact_histograms.shape[1]
    correlations = torch.cosine_similarity(exact_histograms - uniform_frequency, soft_histograms - uniform_frequency)
    values = (intersections.mean(), intersections.min(), correlations.mean(), correlations.min())
    return [str(len(intersections)), *(f"{value:.3f}" for value in values)]


def _score_views(dataset: TrainingDataset) -> list[list[str]]:
    """Cross-validate the ordinal estimator on each view, with the same folds and with validation inside each."""
    samples = dataset.samples
    folds = make_outer_folds(_SPLIT, dataset.entries, samples, seed=0).folds
    results = {}
    for view_name in samples.views:
        pipeline = Pipeline((view_name,), OrdinalEstimator())
        results[view_name] = cross_validate(pipeline, samples, folds, ValidationConfig(), seed=0)

    baseline = results[HingeView.kind]
    groups = samples.groups[baseline.test_indices]
    rows = []
    for view_name, result in results.items():
        errors = result.scores["mae"]
        comparison = compare_paired_scores(errors, baseline.scores["mae"], groups)
        difference = "" if result is baseline else comparison.format_difference()
        rows.append([view_name, str(len(errors)), str(comparison.group_count), f"{errors.mean():.1f}", difference])
    return rows


if __name__ == "__main__":
    with exit_on_user_error():
        main()
