"""`mdating predict`: date pages, and write the dates as a table or a report."""

from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Literal

from mdating.cli.page_processing import make_overwrite_guard, track_progress
from mdating.cli.resume_journal import ResumeJournal, is_resume_journal
from mdating.config.settings import compute_fingerprint
from mdating.corpus.calendars import Calendar
from mdating.corpus.dates import parse_year_bounds
from mdating.corpus.pages import Page
from mdating.errors import MdatingError
from mdating.inference.model import Model, PagePrediction
from mdating.inference.model_file import SHIPPED_MODEL_PATH, load_model
from mdating.inference.page_selection import PageSelection, split_into_regions
from mdating.inference.results import Dating
from mdating.inference.volumes.grouping import pool_volumes
from mdating.inference.volumes.pooling import Volume
from mdating.io.overwrite_guard import OverwriteGuard
from mdating.io.paths import compute_file_sha256, get_default_cache_directory, resolve_weights_file
from mdating.report.console import make_console, make_plain_text, print_tables
from mdating.report.predictions.export import write_predictions
from mdating.report.predictions.html_report import MAX_DETAILED_PAGES, PredictionReport
from mdating.report.predictions.references import find_training_directory
from mdating.report.predictions.tables import build_prediction_tables

_OUTPUT_SUFFIXES = (".csv", ".json", ".xml")


def run_command(
    *,
    inputs: list[str],
    model_path: Path | None,
    output_path: Path | None,
    report_path: Path | None,
    pooling: Literal["all", "each"] | None,
    page_numbers: str | None,
    region: str | None,
    each_region: bool,
    earliest: str | None,
    latest: str | None,
    corpus_directory: Path | None,
    calendar: Calendar,
    resnet_weights: Path | None,
    vectors_path: Path | None,
    device: str,
    force: bool,
) -> bool:
    """Date pages, write the output files, and then print the dates.

    The options and output paths are validated before any page is read. With several pages, each date is appended to a
    journal, so that an interrupted run can be resumed by the same command.

    Args:
        inputs: Paths of images, PDFs or directories, or IIIF manifests.
        model_path: A model file or run directory, or None for the shipped model.
        output_path: A `.csv`, `.json` or TEI `.xml` file for the dates, or None.
        report_path: An HTML file for the report, or None.
        pooling: `all` to pool all pages as one volume, `each` for one per document or directory, or None.
        page_numbers: The pages to select from each PDF, TIFF or manifest, such as `3-8`, or None for all.
        region: One box to date on every page, as `X,Y,W,H` in pixels, or None.
        each_region: Whether to date each text region separately.
        earliest: A known lower bound of the date, as a year or in catalogue notation, or None.
        latest: A known upper bound of the date, or None.
        corpus_directory: The model's training pages, of which the report shows crops. If None, the directory that the
            model's run recorded, if any.
        calendar: `hijri` to add Hijri years, `ce` to omit them, or `auto` to follow the model.
        resnet_weights: A directory with the weights of ResNet-18, or None to download them if they are needed.
        vectors_path: An `.npz` file, for a model trained on precomputed vectors.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        force: Whether to replace files that are not unmodified outputs of mdating.

    Returns:
        Whether every page was readable.

    Raises:
        MdatingError: If an option or the model is invalid, or an output path is unwritable or protected.
    """
    _validate_paths(output_path=output_path, corpus_directory=corpus_directory)
    year_bounds = parse_year_bounds(earliest, latest)
    selection = PageSelection.from_options(page_numbers=page_numbers, region=region, each_region=each_region)
    model = load_model(model_path, device=device, resnet_weights=resnet_weights, vectors=vectors_path)
    model = model.with_calendar(calendar)
    model.check_bounds(*year_bounds)
    pages = selection.list_selected_pages(inputs)

    model_file = resolve_weights_file(model_path or SHIPPED_MODEL_PATH)
    corpus_directory = corpus_directory or find_training_directory(model_path)
    other_paths = [model_file, resnet_weights, vectors_path]
    if corpus_directory and report_path:
        other_paths += [corpus_directory / reference.file for reference in model.calibrated_pipeline.references]
    guard = make_overwrite_guard(inputs, pages, other_paths=other_paths, force=force)
    guard.check_paths([output_path, report_path])

    if selection.each_region:
        regions_by_page = split_into_regions(pages, device=model.feature_pipeline.device)
        pages = list(chain.from_iterable(track_progress(regions_by_page, len(pages))))

    def predict_pages(pending_pages: list[Page], explanation_count: int) -> Generator[PagePrediction]:
        predictions = model.examine(pending_pages, explanation_count)
        for dating, explanation in track_progress(predictions, len(pending_pages)):
            yield PagePrediction(dating.truncate_to_bounds(*year_bounds), explanation)

    model_checksum = compute_file_sha256(model_file)
    explanation_count = MAX_DETAILED_PAGES if report_path else 0
    report = PredictionReport(model, len(pages), model_checksum=model_checksum, corpus_directory=corpus_directory)
    with ExitStack() as exit_stack:
        if len(pages) > 1:
            journal = ResumeJournal(
                _choose_journal_path(output_path or report_path, pages, guard),
                pages,
                settings=_collect_journal_settings(model, model_checksum, year_bounds, vectors_path),
                explanation_count=explanation_count,
            )
            # The journal is deleted when this block succeeds, so the outputs must be written inside it.
            exit_stack.enter_context(journal.open_for_run())
            predictions = journal.resume_predictions(predict_pages)
        else:
            predictions = predict_pages(pages, explanation_count)
        exit_stack.enter_context(closing(predictions))

        datings = []
        for page, (dating, explanation) in zip(pages, predictions, strict=True):
            datings.append(dating)
            if report_path:
                report.add_page(page, dating, explanation)
        volumes = pool_volumes(pages, datings, per_source=pooling == "each") if pooling else []

        if output_path:
            with guard.track_write(output_path):
                write_predictions(output_path, datings, volumes, model=model, model_checksum=model_checksum)
        if report_path:
            with guard.track_write(report_path):
                report.write_html(report_path, volumes)

    _print_predictions(model, datings, volumes)
    return all(dating.status != "unreadable" for dating in datings)


def _validate_paths(*, output_path: Path | None, corpus_directory: Path | None) -> None:
    if output_path and output_path.suffix.lower() not in _OUTPUT_SUFFIXES:
        raise MdatingError(f"--out must end in .csv, .json or .xml (TEI), got {output_path.name}.")
    if corpus_directory and not corpus_directory.is_dir():
        raise MdatingError(f"--corpus must be an existing directory, got {corpus_directory}.")


def _collect_journal_settings(
    model: Model, model_checksum: str, year_bounds: tuple[int | None, int | None], vectors_path: Path | None
) -> dict[str, object]:
    """Collect everything, other than the page and the version of mdating, on which a prediction depends."""
    return {
        "model": model_checksum,
        "year_bounds": year_bounds,
        "device": str(model.feature_pipeline.device),
        "vectors": compute_file_sha256(vectors_path) if vectors_path else None,
    }


def _choose_journal_path(output_path: Path | None, pages: Sequence[Page], guard: OverwriteGuard) -> Path:
    """Return a journal path in the directory of `output_path`, or in the cache if there is no output file."""
    if output_path is None:
        pages_fingerprint = compute_fingerprint([repr(page) for page in pages])
        return get_default_cache_directory() / "unfinished" / f"{pages_fingerprint}.jsonl"
    journal_path = output_path.with_name(f"{output_path.name}.partial.jsonl")
    if not is_resume_journal(journal_path):
        guard.check_paths([journal_path])
    return journal_path


def _print_predictions(model: Model, datings: Sequence[Dating], volumes: Sequence[Volume]) -> None:
    """Print the tables of dates, and the warnings in the model card."""
    console = make_console()
    print_tables(console, build_prediction_tables(datings, volumes, hijri=model.shows_hijri_years))
    for note in model.card.notes:
        console.print(make_plain_text(f"Training warning in the model card: {note}", style="yellow"))
    if model.card.is_generated:
        console.print(make_plain_text(f"This model was trained on a {model.card.data_label}.", style="yellow"))
