"""Whether a run is on one of the papers' datasets, and in what it differs from that paper's experiment.

No checksums of the datasets are published with the papers, so a corpus is recognized by its layout or its name, which
any pages can have. Its class sizes then decide whether the figures are comparable.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from mdating.corpus.corpus import Corpus
from mdating.evaluation.published_results import PUBLISHED_DATASETS, PublishedDataset
from mdating.evaluation.splits import OuterFolds
from mdating.inference.model_card import JsonObject

_MAX_LISTED_VALUE_COUNT = 6


@dataclass(frozen=True)
class PaperComparison:
    """The published results that a run is shown beside.

    Attributes:
        dataset: The paper's dataset, with its results.
        is_same_data: Whether the corpus has that dataset's number of usable pages in every class.
        differences: One phrase for each known difference from the paper, in the data, the split or the settings.
    """

    dataset: PublishedDataset
    is_same_data: bool
    differences: list[str]

    @property
    def caveat(self) -> str:
        """The sentence that must accompany every published figure."""
        if not self.differences:
            return "The class sizes and the settings are the paper's. Its test pages and its implementation differ."
        conclusion = "This run differs from the paper" if self.is_same_data else "They are not comparable with this run"
        return f"{conclusion}: {'; '.join(self.differences)}."

    def to_dict(self) -> JsonObject:
        """Convert to the value of `published` in `metrics.json`.

        Returns:
            The keys `dataset`, `same_data`, `differences` and `results`, which is organized like a run's `results`.
        """
        results: JsonObject = {}
        for table in self.dataset.tables.values():
            for method_name, values in table.values.items():
                cells = {name: {"mean": value.mean, "sd": value.std} for name, value in values.items()}
                results[method_name] = {"source": table.source, **cells}
        return {
            "dataset": self.dataset.name,
            "same_data": self.is_same_data,
            "differences": self.differences,
            "results": results,
        }


def compare_with_paper(
    corpus: Corpus, *, class_sizes: Sequence[int], outer_folds: OuterFolds, settings: Mapping[str, Any]
) -> PaperComparison | None:
    """Find the published results for a run with `protocol=paper`.

    Args:
        corpus: The run's corpus.
        class_sizes: The number of its usable pages in each period, from early to late.
        outer_folds: The run's test folds.
        settings: The run's config, as nested JSON values under the names that the command line uses.

    Returns:
        The comparison, or None if the corpus is not a dataset of the paper in `compare.paper`.
    """
    paper = _get_setting(settings, "compare.paper")
    datasets = [dataset for dataset in PUBLISHED_DATASETS if dataset.paper == paper]
    dataset = next((dataset for dataset in datasets if _is_dataset(corpus, class_sizes, dataset)), None)
    if dataset is None:
        return None

    data_differences = _list_data_differences(corpus, class_sizes, dataset)
    differences = list(data_differences)
    if outer_folds.is_fixed:
        differences.append("the catalogue fixes the test pages")
    if outer_folds.leak_reasons:
        differences.append(f"{len(outer_folds.leak_reasons)} pages are excluded from testing")
    for name, expected in dataset.settings.items():
        value = _get_setting(settings, name)
        if value != expected:
            differences.append(f"{name} is {_format_setting(value)}, not {_format_setting(expected)}")
    return PaperComparison(dataset, not data_differences, differences)


def _is_dataset(corpus: Corpus, class_sizes: Sequence[int], dataset: PublishedDataset) -> bool:
    """Check the layout. A corpus with a catalogue has none, so its name, file names or class sizes decide."""
    name = dataset.name.lower()
    if corpus.layout == name or name in re.findall("[a-z]+", corpus.name.lower()):
        return True
    if all(PurePosixPath(entry.page.file).name.lower().startswith(name) for entry in corpus.entries):
        return True
    return not corpus.is_generated and tuple(class_sizes) == dataset.class_sizes


def _list_data_differences(corpus: Corpus, class_sizes: Sequence[int], dataset: PublishedDataset) -> list[str]:
    differences = []
    if corpus.is_generated:
        differences.append("the pages are generated")
    size = _describe_size(class_sizes)
    expected_size = _describe_size(dataset.class_sizes)
    if size != expected_size:
        differences.append(f"this corpus has {size}, and the paper's {dataset.name} has {expected_size}")
    elif tuple(class_sizes) != dataset.class_sizes:
        differences.append(f"the classes have other sizes than in the paper's {dataset.name}")
    return differences


def _describe_size(class_sizes: Sequence[int]) -> str:
    return f"{sum(class_sizes):,} pages in {len(class_sizes)} classes"


def _get_setting(settings: Mapping[str, Any], dotted_name: str) -> Any:
    """Get a nested value, or None if it is absent."""
    *section_names, name = dotted_name.split(".")
    for section_name in section_names:
        settings = settings.get(section_name, {})
    return settings.get(name)


def _format_setting(value: object) -> str:
    """Format a value in the syntax of a config file. A long list is abbreviated."""
    if isinstance(value, list) and len(value) > _MAX_LISTED_VALUE_COUNT:
        value = [*value[:2], "...", value[-1]]
    return json.dumps(value).replace('"', "")
