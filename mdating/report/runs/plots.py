"""The figures of a training run."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np
import torch
import torch.nn.functional as F
from matplotlib.figure import Figure
from torch import Tensor

from mdating.evaluation.method_names import AUGMENTED, MEDIAN_BASELINE, NON_AUGMENTED, format_method_name
from mdating.evaluation.sample_statistics import compute_sample_std
from mdating.models.estimator import get_candidate_values
from mdating.models.feature_dataset import Views
from mdating.models.pca import apply_projection, fit_projection
from mdating.models.sampling import sample_indices
from mdating.report.runs.figures import (
    ACCENT_COLOUR,
    NEUTRAL_COLOUR,
    PRIMARY_COLOUR,
    create_figure,
    get_era_label,
    to_axis_years,
)
from mdating.report.runs.labels import get_metric_label, get_row_label, to_display_unit
from mdating.report.runs.score_plots import plot_scores
from mdating.training.model_selection import SearchResult
from mdating.training.run_metrics import KOOPMANS_METRICS
from mdating.training.run_summary import RunSummary

_BAR_WIDTH = 0.4

_MIN_TSNE_PAGE_COUNT = 4
_MAX_TSNE_PAGE_COUNT = 1000
_MAX_TSNE_PERPLEXITY = 30
_TSNE_ITERATION_COUNT = 500

#: Each view is reduced to this many principal components before the views are concatenated for t-SNE.
_TSNE_COMPONENT_COUNT = 48


def plot_run(summary: RunSummary) -> dict[str, Figure]:
    """Plot the results of a run.

    Args:
        summary: The run's results.

    Returns:
        The figures that apply to the run, by title.
    """
    errors_by_method = {}
    for view_name in summary.experiment.augmentation_ablation_views:
        result = summary.results[format_method_name(view_name, NON_AUGMENTED)]
        errors_by_method[format_method_name(get_row_label(view_name), NON_AUGMENTED)] = result.scores["mae"]
    errors_by_method[MEDIAN_BASELINE] = summary.results[MEDIAN_BASELINE].scores["mae"]
    score_figures = plot_scores(
        summary.scored_pages,
        model_name=summary.experiment.main_method_name,
        errors_by_method=errors_by_method,
        median_year=float(summary.results[MEDIAN_BASELINE].years.median()),
        hijri=summary.model.shows_hijri_years,
    )
    optional_figures = {
        "Would more manuscripts help?": _plot_learning_curve(summary),
        "t-SNE of the held-out pages before and after fusion (the paper's Figure 4)": _plot_embeddings(summary),
        "Each feature on the held-out pages (the paper's Figures 9 to 13)": _plot_augmentation_ablation(summary),
        "Validation by sub-codebook size (the paper's Figures 5 to 8)": _plot_codebook_sizes(summary),
    }
    return score_figures | {title: figure for title, figure in optional_figures.items() if figure is not None}


def _plot_learning_curve(summary: RunSummary) -> Figure | None:
    if summary.learning_curve is None:
        return None
    points = summary.learning_curve.points
    manuscript_counts = [point.manuscript_count for point in points]
    errors = [point.interval_error for point in points]
    intervals = [point.error_interval for point in points if point.error_interval]
    baseline_error = summary.results[MEDIAN_BASELINE].metrics.interval_error

    figure, (axes,) = create_figure()
    if intervals:  # All points have one or none, because they share their test pages.
        lower_bounds, upper_bounds = zip(*intervals, strict=True)
        axes.fill_between(
            manuscript_counts,
            lower_bounds,
            upper_bounds,
            color=PRIMARY_COLOUR,
            alpha=0.15,
            linewidth=0,
            label="95% interval",
        )
    axes.plot(manuscript_counts, errors, color=PRIMARY_COLOUR, marker="o", label="held-out pages, before calibration")
    axes.axhline(baseline_error, color=NEUTRAL_COLOUR, linestyle=":", label=MEDIAN_BASELINE)
    axes.set(
        xscale="log", xlabel="Training manuscripts in a fold", ylabel=get_metric_label("interval_error"), ylim=(0, None)
    )
    axes.set_xticks(manuscript_counts, [str(count) for count in manuscript_counts])
    axes.minorticks_off()
    axes.legend(frameon=False, fontsize=8)
    return figure


def _plot_embeddings(summary: RunSummary) -> Figure | None:
    """Plot t-SNE of the first fold's held-out pages: of their views, and of their codes if the estimator has any."""
    samples = summary.first_fold_samples
    held_out_indices = summary.outer_folds.folds[0].held_out
    fold_pipeline = summary.main_result.first_fold_pipeline
    if not summary.experiment.ablations or fold_pipeline is None or len(held_out_indices) < _MIN_TSNE_PAGE_COUNT:
        return None
    pipeline = fold_pipeline.pipeline
    positions = sample_indices(len(held_out_indices), _MAX_TSNE_PAGE_COUNT, seed=0, device=samples.device)
    page_indices = held_out_indices[positions]
    plotted_samples = samples.select_features(pipeline.view_names, include_augmented=False).select_rows(page_indices)
    views = pipeline.encode_views(plotted_samples.views)
    fused_codes = pipeline.estimator.compute_embedding(views)
    if fused_codes is None:
        return None
    vectors_by_title = {
        "Concatenated views": _concatenate_views(views, samples.histogram_views),
        "Fused codes": fused_codes,
    }
    hijri = summary.model.shows_hijri_years
    years = to_axis_years(plotted_samples.ranges.mean(1), hijri=hijri)

    figure, all_axes = create_figure(subplot_count=2)
    for axes, (title, vectors) in zip(all_axes, vectors_by_title.items(), strict=True):
        coordinates = _compute_tsne(vectors)
        scatter = axes.scatter(coordinates[:, 0], coordinates[:, 1], c=years, s=14)
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(scatter, ax=all_axes, label=f"Catalogue year ({get_era_label(hijri=hijri)})")
    return figure


def _concatenate_views(views: Views, histogram_views: frozenset[str]) -> Tensor:
    """Concatenate the views' principal components, with each view normalized to unit length."""
    reduced_views = []
    for view_name, features in views.items():
        projection = fit_projection(
            features, is_histogram=view_name in histogram_views, component_count=_TSNE_COMPONENT_COUNT
        )
        reduced_views.append(F.normalize(apply_projection(projection, features)))
    return torch.cat(reduced_views, dim=1)


def _compute_tsne(vectors: Tensor) -> np.ndarray:
    """Embed `vectors` `(N, D)` in the plane, as `(N, 2)`."""
    from sklearn.manifold import TSNE

    perplexity = min(_MAX_TSNE_PERPLEXITY, len(vectors) / 4)
    tsne = TSNE(perplexity=perplexity, max_iter=_TSNE_ITERATION_COUNT, random_state=0)
    return tsne.fit_transform(vectors.cpu().numpy())


def _plot_augmentation_ablation(summary: RunSummary) -> Figure | None:
    """Plot each view's held-out metrics without and with augmentation, as pairs of bars."""
    view_names = summary.experiment.augmentation_ablation_views
    if not view_names:
        return None
    positions = np.arange(len(view_names))
    bar_styles = [(NON_AUGMENTED, -_BAR_WIDTH / 2, PRIMARY_COLOUR), (AUGMENTED, _BAR_WIDTH / 2, ACCENT_COLOUR)]

    figure, all_axes = create_figure(subplot_count=len(KOOPMANS_METRICS))
    for axes, metric_name in zip(all_axes, KOOPMANS_METRICS, strict=True):
        for condition, offset, colour in bar_styles:
            results = [summary.results[format_method_name(view_name, condition)] for view_name in view_names]
            heights = [to_display_unit(metric_name, getattr(result.metrics, metric_name)) for result in results]
            axes.bar(positions + offset, heights, _BAR_WIDTH, color=colour, label=condition)
        axes.set_xticks(positions, [get_row_label(name) for name in view_names], rotation=35, ha="right")
        axes.set(ylabel=get_metric_label(metric_name), ylim=(0, None))
    handles, labels = all_axes[-1].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=2, frameon=False)
    return figure


def _plot_codebook_sizes(summary: RunSummary) -> Figure | None:
    """Plot the mean and sample standard deviation of the validation metrics, if there are several codebook sizes."""
    searches = _find_codebook_searches(summary)
    scores_by_size = _collect_scores_by_codebook_size(searches, summary.experiment.validation.measure)
    sizes = sorted(scores_by_size)
    if len(sizes) < 2 or not summary.is_validation_unseen:
        return None

    figure, all_axes = create_figure(subplot_count=len(KOOPMANS_METRICS))
    for axes, metric_name in zip(all_axes, KOOPMANS_METRICS, strict=True):
        scores = [scores_by_size[size][metric_name] for size in sizes]
        means = [to_display_unit(metric_name, fmean(values)) for values in scores]
        stds = [to_display_unit(metric_name, compute_sample_std(values) or 0) for values in scores]
        axes.errorbar([str(size) for size in sizes], means, stds, color=PRIMARY_COLOUR, marker="o", capsize=3)
        axes.set(xlabel="Nodes in a sub-codebook", ylabel=get_metric_label(metric_name))
    return figure


def _find_codebook_searches(summary: RunSummary) -> list[SearchResult]:
    """Find each outer fold's search over codebook sizes, for the first method that has a codebook."""
    for result in summary.results.values():
        if result.searches and result.selected_pipelines[0].codebook_config:
            return [search.codebook_size_search or search for search in result.searches]
    return []


def _collect_scores_by_codebook_size(
    searches: Sequence[SearchResult], selection_metric: str
) -> dict[int, dict[str, list[float]]]:
    """Collect the scores on all validation splits of each size's best candidate, by size and then by metric name."""
    scores_by_size: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for search in searches:
        for size, candidate_index in _find_best_candidate_by_size(search, selection_metric).items():
            for metric_name in KOOPMANS_METRICS:
                scores_by_size[size][metric_name] += search.scores[metric_name][candidate_index].tolist()
    return scores_by_size


def _find_best_candidate_by_size(search: SearchResult, selection_metric: str) -> dict[int, int]:
    """Find the index of the candidate with the lowest mean error, for each codebook size."""
    mean_errors = search.scores[selection_metric].mean(1)
    best_index_by_size = {}
    # From worst to best, so that a better candidate of the same size replaces a worse one.
    for candidate_index in mean_errors.argsort(descending=True).tolist():
        codebook_config = search.candidates[candidate_index].codebook_config
        if codebook_config:
            (size,) = get_candidate_values(codebook_config.size)
            best_index_by_size[size] = candidate_index
    return best_index_by_size
