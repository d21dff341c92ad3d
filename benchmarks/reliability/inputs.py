"""The model and the pages that all sections share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import mdating
from benchmarks.processes import REPOSITORY_ROOT
from mdating.corpus.corpus import CorpusEntry, load_corpus
from mdating.errors import MdatingError
from mdating.inference.model import Model
from mdating.inference.results import Dating

LATIN_CATALOGUE_PATH = REPOSITORY_ROOT / "catalogues" / "latin-wide.csv"


@dataclass(frozen=True, kw_only=True)
class BenchmarkInputs:
    """The options of the benchmark, and what is loaded from them on first use.

    Attributes:
        data_directory: The directory that holds `latin-wide` and the other corpora.
        model_path: A model that was trained on some collections of `latin-wide`.
        latin_catalogue_path: The catalogue of `latin-wide`, with a `collection` column.
        font_paths: Fonts that page analysis was not trained on.
        stride: A section measures every `stride`th manuscript.
    """

    data_directory: Path
    model_path: Path
    latin_catalogue_path: Path = LATIN_CATALOGUE_PATH
    font_paths: Sequence[Path] = ()
    stride: int = 1

    @cached_property
    def model(self) -> Model:
        """The model in `model_path`."""
        return mdating.load(self.model_path)

    @cached_property
    def latin_entries(self) -> list[CorpusEntry]:
        """All pages of `latin-wide`."""
        return list(load_corpus(self.data_directory / "latin-wide", catalogue=self.latin_catalogue_path).entries)

    @cached_property
    def held_out_entries(self) -> list[CorpusEntry]:
        """One page of every `stride`th manuscript, from the collections that `model` was not trained on.

        Raises:
            MdatingError: If the model was trained on every collection.
        """
        training_manuscripts = {reference.manuscript for reference in self.model.calibrated_pipeline.references}
        training_collections = {
            entry.columns["collection"] for entry in self.latin_entries if entry.manuscript in training_manuscripts
        }
        last_entry_by_manuscript = {
            entry.manuscript: entry
            for entry in self.latin_entries
            if entry.columns["collection"] not in training_collections
        }
        if not last_entry_by_manuscript:
            raise MdatingError(
                f"--model {self.model_path} was trained on every collection of {self.latin_catalogue_path}."
            )
        return list(last_entry_by_manuscript.values())[:: self.stride]

    @cached_property
    def held_out_datings(self) -> list[Dating]:
        """The prediction of `model` for each of `held_out_entries`."""
        return self.model.predict([entry.page for entry in self.held_out_entries])
