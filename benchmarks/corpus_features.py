"""Features that several benchmarks extract as their input."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from benchmarks.page_sample import PageSample
from mdating.corpus.corpus import load_corpus
from mdating.evaluation.splits import SplitConfig
from mdating.features.extraction.pipeline import FeaturePipeline
from mdating.features.junclets import junclets
from mdating.features.view import View
from mdating.ink.preprocessing import PreprocessingConfig
from mdating.models.feature_dataset import FeatureDataset
from mdating.models.sampling import sample_indices
from mdating.training.dataset import assemble_dataset

#: The five histograms of ink contours.
CONTOUR_VIEW_NAMES = ("hinge", "cohinge", "quadhinge", "deltahinge", "tcc")

_MAX_JUNCTION_COUNT = 40_000
_HELD_OUT_STRIDE = 4


class JuncletSplit(NamedTuple):
    """Junction descriptors for training and scoring a self-organizing map.

    Attributes:
        train: float32 tensor of shape (N, 120).
        held_out: float32 tensor of shape (about N / 3, 120).
    """

    train: Tensor
    held_out: Tensor


def build_feature_pipeline(
    view_names: Sequence[str], *, device: torch.device, count_letters: bool = True
) -> FeaturePipeline:
    """Build a feature pipeline with default preprocessing, default view settings and no cache.

    Args:
        view_names: The `kind` of each view.
        device: The device for extraction.
        count_letters: Whether the pipeline also estimates the letter count of each page.

    Returns:
        The pipeline.
    """
    views = {name: View.build({"kind": name}) for name in view_names}
    return FeaturePipeline(PreprocessingConfig(), views, device, count_letters=count_letters, compute_signatures=False)


def extract_corpus_features(
    corpus_directory: Path, view_names: Sequence[str], *, device: torch.device
) -> FeatureDataset:
    """Extract the features of every page of a corpus.

    Args:
        corpus_directory: Root directory of a dated corpus.
        view_names: The `kind` of each view.
        device: The device for extraction, and of the result.

    Returns:
        The features and dates of the usable pages.
    """
    corpus = load_corpus(corpus_directory)
    feature_pipeline = build_feature_pipeline(view_names, device=device)
    extraction_results = feature_pipeline.extract_features([entry.page for entry in corpus.entries])
    dataset = assemble_dataset(corpus, feature_pipeline, extraction_results, split=SplitConfig(), periods="auto")
    return dataset.samples


def sample_junclets(sample: PageSample) -> JuncletSplit:
    """Draw up to 40,000 junction descriptors, and hold out every fourth.

    Args:
        sample: The pages whose junctions are drawn.

    Returns:
        The descriptors, on the sample's device.
    """
    descriptors = torch.cat([junclets(sample.to_tensor(mask)).descriptors for mask in sample.ink_masks])
    descriptors = descriptors[sample_indices(len(descriptors), _MAX_JUNCTION_COUNT, seed=0, device=sample.device)]
    is_train = torch.arange(len(descriptors), device=sample.device) % _HELD_OUT_STRIDE > 0
    return JuncletSplit(train=descriptors[is_train], held_out=descriptors[::_HELD_OUT_STRIDE])
