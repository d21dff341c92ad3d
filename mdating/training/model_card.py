"""Building the metadata of a trained model: its card, and the references to its training pages."""

from collections import Counter
from pathlib import Path

from mdating import __version__
from mdating.corpus.pages import Page
from mdating.corpus.pages.names import escape_file_name
from mdating.evaluation.breakdown_columns import MODEL_CARD_COLUMNS
from mdating.evaluation.breakdowns import compute_breakdowns
from mdating.evaluation.data_label import get_data_label
from mdating.evaluation.scored_pages import ScoredPages, count_named_manuscripts
from mdating.evaluation.splits import OuterFolds
from mdating.inference.model_card import BaseModelInfo, DataSource, ModelCard
from mdating.inference.novelty_detection import find_known_scripts
from mdating.inference.results import ReferencePage
from mdating.models.estimators.transfer import TransferPipeline
from mdating.models.pipeline import Pipeline
from mdating.runtime.devices import describe_device
from mdating.training.dataset import TrainingDataset
from mdating.training.experiment import Experiment
from mdating.training.fitting import FitResult
from mdating.training.reliability import date_validation_pages, measure_reliability


def build_references(dataset: TrainingDataset) -> list[ReferencePage]:
    """Describe the training pages for the model file, without revealing any directory outside the corpus.

    Args:
        dataset: The training pages.

    Returns:
        One reference for each page. A page without a manuscript is cited by its file name.
    """
    corpus_root = dataset.corpus.root.absolute()
    references = []
    for entry, pixel_hash in zip(dataset.entries, dataset.pixel_hashes, strict=True):
        file_name = _format_relative_name(entry.page, corpus_root)
        reference = ReferencePage(
            manuscript=entry.manuscript or file_name,
            file=file_name,
            page=entry.page.number,
            not_before=entry.dates.not_before,
            not_after=entry.dates.not_after,
            pixel_hash=pixel_hash,
            shelfmark=entry.columns.get("shelfmark", ""),
            holder=entry.columns.get("holder", ""),
            link=entry.columns.get("link", ""),
        )
        references.append(reference)
    return references


def build_model_card(
    experiment: Experiment,
    dataset: TrainingDataset,
    *,
    outer_folds: OuterFolds,
    scored_pages: ScoredPages,
    final_pipeline: Pipeline,
    final_fit: FitResult | None = None,
) -> ModelCard:
    """Describe a trained model.

    Args:
        experiment: The run's specification.
        dataset: The training pages.
        outer_folds: The folds that `scored_pages` were held out by.
        scored_pages: The main pipeline's predictions for the held-out pages.
        final_pipeline: The main pipeline, fitted on all pages.
        final_fit: The fit of `final_pipeline`, whose validation pages calibrated it. None if `scored_pages` were dated
            by that same pipeline, and not by fold models.

    Returns:
        The card. It also credits the sources of the base model, if there is one.
    """
    base_card = experiment.base.model.card if experiment.base else None
    base_info = None
    known_scripts = set(find_known_scripts(dataset.page_scripts))
    if base_card is not None:
        base_fit_weight = _get_base_fit_weight(final_pipeline)
        base_info = BaseModelInfo(base_card.name, base_card.data_label, base_card.page_count, base_fit_weight)
        if experiment.base and experiment.base.transfer_pipeline:
            known_scripts.update(base_card.known_scripts)

    card = ModelCard(
        name=experiment.name,
        data_label=get_data_label(dataset.corpus),
        is_generated=dataset.corpus.is_generated,
        credit=_format_credit(experiment.credit, base_card),
        base=base_info,
        sources=_count_sources(dataset, base_card),
        page_count=len(dataset.samples),
        manuscript_count=count_named_manuscripts(dataset.entries),
        known_scripts=tuple(sorted(known_scripts)),
        test_page_count=len(scored_pages.entries),
        split_description=outer_folds.description,
        notes=tuple(outer_folds.notes),
        metrics=scored_pages.metrics,
        breakdowns=compute_breakdowns(scored_pages, MODEL_CARD_COLUMNS),
        hardware=describe_device(dataset.samples.device),
        version=__version__,
    )
    tested_pages = scored_pages if final_fit is None else date_validation_pages(experiment, dataset, final_fit)
    if not tested_pages.entries:
        return card
    is_calibration_data = final_fit is not None
    return card.with_reliability(
        measure_reliability(tested_pages, data_label=card.data_label, is_calibration_data=is_calibration_data)
    )


def _format_relative_name(page: Page, corpus_root: Path) -> str:
    """Name a local file by its path relative to `corpus_root`, or by its base name if it is not below that."""
    if not page.path:
        return page.file
    if page.path.is_relative_to(corpus_root):
        return escape_file_name(page.path.relative_to(corpus_root).as_posix())
    return escape_file_name(page.path.name)


def _get_base_fit_weight(fitted_pipeline: Pipeline) -> float:
    """Get the weight of the base model's fit in `fitted_pipeline`."""
    if isinstance(fitted_pipeline, TransferPipeline):
        return fitted_pipeline.base_fit_weights[0]
    return 0


def _format_credit(credit: str, base_card: ModelCard | None) -> str:
    credits = [credit] if credit else []
    if base_card is not None and base_card.credit:
        credits.append(f"Built on the model {base_card.name}: {base_card.credit}")
    return " ".join(credits)


def _count_sources(dataset: TrainingDataset, base_card: ModelCard | None) -> tuple[DataSource, ...]:
    """Count the pages of each credit and licence, including the base model's, and sort by that count."""
    page_counts: Counter[tuple[str, str]] = Counter()
    for entry in dataset.entries:
        page_counts[entry.columns.get("credit", ""), entry.columns.get("licence", "")] += 1
    if base_card is not None:
        for source in base_card.sources:
            page_counts[source.credit, source.licence] += source.page_count
    return tuple(
        DataSource(credit, licence, page_count)
        for (credit, licence), page_count in page_counts.most_common()
        if credit or licence
    )
