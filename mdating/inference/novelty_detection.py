"""Detection of pages that are unlike a model's training pages, by nearest-neighbour distance and by script."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import torch
from torch import Tensor

from mdating.inference.remarks import Remark, RemarkKind
from mdating.ink.page_analysis.network import OTHER_SCRIPT
from mdating.ink.page_analysis.script_classifier import PRINT_LABEL, is_print
from mdating.models import linear_algebra
from mdating.models.estimator import State
from mdating.models.feature_dataset import FeatureDataset
from mdating.models.pca import apply_projection, fit_projection

# The number of principal components on which the training pages are stored.
_COMPONENT_COUNT = 24
# The fraction of held-out pages within the novelty threshold. The script check rejects a few more.
_THRESHOLD_QUANTILE = 0.975
# Multiplies the largest held-out distance, if there are too few pages to estimate `_THRESHOLD_QUANTILE`.
_THRESHOLD_MARGIN = 1.25

_FULL_PAGE_LETTER_COUNT = 600
_MAX_SAMPLING_NOISE = 30
# The fraction by which a squared distance grows with each unit of sampling noise.
_DISTANCE_GROWTH_PER_NOISE = 0.3

# A script is known to a model if at least this fraction of the training pages are in it.
_MIN_SCRIPT_FRACTION = 0.05
# A page is refused unless the known scripts have this probability together.
_MIN_KNOWN_SCRIPT_PROBABILITY = 0.8
# A foreign script is named only above this probability, which faint, small or rare writing seldom reaches.
_MIN_NAMED_SCRIPT_PROBABILITY = 0.9


def fit_neighbour_index(dataset: FeatureDataset, view_name: str) -> State:
    """Project the training pages onto the principal components of one view.

    Args:
        dataset: The features of the `M` training pages.
        view_name: The name of the view, or feature extractor, in whose feature space pages are compared.

    Returns:
        The tensors of `fit_projection`, and under `pages` the `(M, components)` coordinates of the training pages.
    """
    features = dataset.views[view_name]
    is_histogram = view_name in dataset.histogram_views
    projection = fit_projection(features, is_histogram=is_histogram, component_count=_COMPONENT_COUNT)
    return projection | {"pages": apply_projection(projection, features)}


def compute_squared_distances(neighbour_index: State, features: Tensor) -> Tensor:
    """Compute the squared distance from each page to each training page.

    The residual of a page outside the principal components is added in full, so that writing which the components
    cannot represent is far from all training pages.

    Args:
        neighbour_index: The result of `fit_neighbour_index`, for `M` training pages.
        features: The pages' features in the view of the index, of shape `(N, D)`.

    Returns:
        Squared distances of shape `(N, M)`, in units of the total variance of the training pages.
    """
    coordinates = apply_projection(neighbour_index, features)
    centered_features = features ** neighbour_index["power"] - neighbour_index["mean"]
    squared_norms = centered_features.square().sum(1)
    del centered_features  # Free it before the `(N, M)` matrix is allocated.
    squared_norms = squared_norms / neighbour_index["spread"]  # `spread` is the stored key of the total variance.
    squared_distances = linear_algebra.compute_squared_distances(coordinates, neighbour_index["pages"])
    squared_residuals = squared_norms - coordinates.square().sum(1)
    return squared_distances.add_(squared_residuals[:, None])


def compute_sampling_noise(letter_counts: Tensor) -> Tensor:
    """Estimate the extra variance of features that come from less than a full page of writing.

    Args:
        letter_counts: The estimated number of letters on each page, of shape `(N,)`.

    Returns:
        The variance beyond that of a full page of 600 letters, in units of it, from 0 to 30, of shape `(N,)`.
    """
    relative_variances = _FULL_PAGE_LETTER_COUNT / letter_counts.clamp(min=1)
    return (relative_variances - 1).clamp(0, _MAX_SAMPLING_NOISE)


def correct_for_sampling_noise(distances: Tensor, letter_counts: Tensor | None) -> Tensor:
    """Scale nearest-neighbour distances to those that full pages of the same writing would have.

    Args:
        distances: Each page's squared distance to its nearest training page, of shape `(N,)`.
        letter_counts: The estimated number of letters on each page, of shape `(N,)`, or None for full pages.

    Returns:
        The corrected squared distances, of shape `(N,)`.
    """
    if letter_counts is None:
        return distances
    return distances / (1 + _DISTANCE_GROWTH_PER_NOISE * compute_sampling_noise(letter_counts))


def compute_novelty_threshold(held_out_distances: Tensor) -> float:
    """Compute the nearest-neighbour distance above which a page has the status `unfamiliar`.

    Args:
        held_out_distances: Each held-out page's squared distance to its nearest training page, of shape `(N,)`.

    Returns:
        The 97.5% quantile of the distances, or a margin above the largest if `N` is too small for that quantile.
    """
    rank = int(_THRESHOLD_QUANTILE * (len(held_out_distances) + 1))
    sorted_distances = torch.sort(held_out_distances).values
    if rank < len(sorted_distances):
        return float(sorted_distances[rank])
    return float(_THRESHOLD_MARGIN * sorted_distances[-1])


def find_known_scripts(page_scripts: Sequence[str]) -> list[str]:
    """List the scripts of at least 5% of the training pages. Print counts as a script.

    Args:
        page_scripts: The most likely script of each training page, or an empty string if it was not analyzed.

    Returns:
        The names of the scripts, sorted.
    """
    min_page_count = _MIN_SCRIPT_FRACTION * len(page_scripts)
    page_counts = Counter(script for script in page_scripts if script)
    return sorted(script for script, page_count in page_counts.items() if page_count >= min_page_count)


def find_script_refusal(script_probabilities: Mapping[str, float], known_scripts: Collection[str]) -> Remark | None:
    """Give the reason why a model cannot date a page's script, if there is one.

    Args:
        script_probabilities: The result of `classify_script`, or an empty mapping if the page was not classified.
        known_scripts: The result of `find_known_scripts`. If it has no handwritten script, only print is foreign.

    Returns:
        A remark that names the foreign script or print, or one that says that the script was not recognized. None if
        the script is known.
    """
    foreign_probabilities = {
        script: probability
        for script, probability in script_probabilities.items()
        if script not in known_scripts and script != PRINT_LABEL
    }
    was_trained_on_handwriting = any(script != PRINT_LABEL for script in known_scripts)
    known_probability = 1 - sum(foreign_probabilities.values())
    is_unknown_script = was_trained_on_handwriting and known_probability < _MIN_KNOWN_SCRIPT_PROBABILITY

    if is_unknown_script:
        script = max(foreign_probabilities, key=foreign_probabilities.__getitem__)
        if script != OTHER_SCRIPT and foreign_probabilities[script] > _MIN_NAMED_SCRIPT_PROBABILITY:
            return Remark(RemarkKind.FOREIGN_SCRIPT, f"{script} script")
    if is_print(script_probabilities) and PRINT_LABEL not in known_scripts:
        return Remark(RemarkKind.FOREIGN_SCRIPT, "print")
    if is_unknown_script:
        return Remark(RemarkKind.UNRECOGNIZED_SCRIPT)
    return None
