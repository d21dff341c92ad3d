"""`mdating evaluate`: score a trained model on a dated corpus."""

import json
from collections.abc import Sequence
from pathlib import Path

from mdating.cli.page_processing import make_overwrite_guard, track_progress
from mdating.corpus.calendars import Calendar
from mdating.corpus.corpus import Corpus, load_corpus
from mdating.corpus.labels.tei.reader import TEI_SUFFIXES
from mdating.corpus.pages.directories import walk_files
from mdating.corpus.tables.reader import TABLE_SUFFIXES
from mdating.errors import MdatingError
from mdating.evaluation.breakdown_columns import resolve_breakdown_columns
from mdating.evaluation.model_evaluation import evaluate_model, select_test_pages
from mdating.inference.model_file import SHIPPED_MODEL_PATH, load_model
from mdating.io.atomic_write import write_text
from mdating.io.overwrite_guard import OverwriteGuard
from mdating.report.console import make_console
from mdating.report.runs.model_evaluation import print_evaluation, write_evaluation_report


def run_command(
    *,
    corpus_directory: Path,
    catalogue_path: Path | None,
    hijri_folders: bool,
    model_path: Path | None,
    output_path: Path | None,
    report_path: Path | None,
    breakdown_names: list[str],
    calendar: Calendar,
    resnet_weights: Path | None,
    vectors_path: Path | None,
    device: str,
    force: bool,
) -> bool:
    """Date every page of a corpus, and print the metrics against its catalogue dates.

    Args:
        corpus_directory: The root of the corpus.
        catalogue_path: A table, a TEI file or a directory of them, or None to search `corpus_directory`.
        hijri_folders: Whether directories named 1 to 14 are Hijri centuries.
        model_path: A model file or run directory, or None for the shipped model.
        output_path: A `.json` file for the metrics, or None.
        report_path: An HTML file for the report, or None.
        breakdown_names: The catalogue columns by whose values the metrics are broken down.
        calendar: `hijri` to add Hijri years, `ce` to omit them, or `auto` to add them if the corpus or the model has
            Hijri dates.
        resnet_weights: A directory with the weights of ResNet-18, or None to download them if they are needed.
        vectors_path: An `.npz` file, for a model trained on precomputed vectors.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        force: Whether to replace files that are not unmodified outputs of mdating.

    Returns:
        Whether every page was readable.

    Raises:
        MdatingError: If an option is invalid, no page can be scored, or an output path is unwritable or protected.
    """
    if output_path and output_path.suffix.lower() != ".json":
        raise MdatingError(f"--out must end in .json, got {output_path.name}.")
    corpus = load_corpus(corpus_directory, catalogue=catalogue_path, hijri_folders=hijri_folders)
    breakdown_columns = resolve_breakdown_columns(breakdown_names, corpus.entries)
    if calendar == "auto" and corpus.is_hijri:
        calendar = "hijri"
    model = load_model(model_path, device=device, resnet_weights=resnet_weights, vectors=vectors_path)
    model = model.with_calendar(calendar)

    other_paths = [model_path or SHIPPED_MODEL_PATH, resnet_weights, vectors_path, catalogue_path]
    guard = _make_corpus_guard(corpus, other_paths=other_paths, force=force)
    guard.check_paths([output_path, report_path])

    corpus = select_test_pages(corpus)
    pages = [entry.page for entry in corpus.entries]
    datings = [dating for dating, _ in track_progress(model.examine(pages), len(pages))]
    evaluation = evaluate_model(model, corpus, datings)
    metrics = evaluation.compute_metrics(breakdown_columns=breakdown_columns)

    if output_path:
        with guard.track_write(output_path):
            write_text(output_path, json.dumps(metrics.to_dict(), indent=1))
    if report_path:
        with guard.track_write(report_path):
            write_evaluation_report(report_path, evaluation, metrics)
    print_evaluation(make_console(), evaluation, metrics, breakdown_columns=breakdown_columns)
    return all(dating.status != "unreadable" for dating in datings)


def _make_corpus_guard(corpus: Corpus, *, other_paths: Sequence[Path | None], force: bool) -> OverwriteGuard:
    """Protect the corpus's pages and manifests, every file in it that may be a catalogue, and `other_paths`."""
    pages = [entry.page for entry in corpus.entries]
    # The pages of a manifest have no `path`, so the manifest is identified by their `file`.
    inputs = {str(corpus.root / page.file) for page in pages}
    catalogue_suffixes = (*TABLE_SUFFIXES, *TEI_SUFFIXES)
    catalogue_paths = [path for path in walk_files(corpus.root) if path.suffix.lower() in catalogue_suffixes]
    return make_overwrite_guard(inputs, pages, other_paths=[*other_paths, *catalogue_paths], force=force)
