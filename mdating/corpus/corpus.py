"""Load a directory of pages as a corpus, with dates from a catalogue, from TEI records or from file names."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import NamedTuple

from mdating.corpus.calendars import is_mostly_hijri
from mdating.corpus.dates.reigns import REIGNS_FILE_NAME
from mdating.corpus.labels.catalogue.matching import match_catalogue
from mdating.corpus.labels.catalogue.reader import Catalogue, UnrelatedTableError, read_catalogue
from mdating.corpus.labels.entries import UNDATED_REASON, CorpusEntry, LabellingResult, SkippedPage
from mdating.corpus.labels.file_names import build_entries, infer_labels
from mdating.corpus.labels.shelfmarks import split_shelfmark
from mdating.corpus.labels.tei.matching import match_tei_records
from mdating.corpus.labels.tei.reader import TEI_SUFFIXES, TeiCatalogue, read_tei_records, select_tei_files
from mdating.corpus.pages.directories import select_page_files, walk_files
from mdating.corpus.pages.names import escape_file_name
from mdating.corpus.synthetic.sample import is_generated
from mdating.corpus.tables.reader import TABLE_SUFFIXES
from mdating.errors import MdatingError

__all__ = ["Corpus", "CorpusEntry", "SkippedPage", "load_corpus"]

# A table with one of these stems takes precedence over all other tables.
_CATALOGUE_STEMS = ("catalogue", "catalog")
_NON_CATALOGUE_FILE_NAMES = ("predictions.csv", "skipped.csv", REIGNS_FILE_NAME)
_UNUSED_TABLE_REASON = "not used as the catalogue, because it has no 'date' column"
_MAX_LISTED_CATALOGUES = 5
_MAX_LISTED_REASONS = 10


@dataclass(frozen=True)
class Corpus:
    """The dated pages of a directory.

    Attributes:
        name: The name of the directory.
        root: The directory, to which the file names of the pages are relative.
        layout: The source of the dates: "catalogue", "tei", "kertas", "mps" or "folders".
        entries: The pages that have a date.
        skipped: The files and pages that are excluded, each with the reason.
    """

    name: str
    root: Path
    layout: str
    entries: list[CorpusEntry]
    skipped: list[SkippedPage]

    @property
    def is_generated(self) -> bool:
        """Whether the pages are those of the built-in synthetic sample."""
        return is_generated(self.root)

    @property
    def is_hijri(self) -> bool:
        """Whether at least half of the pages were dated in AH."""
        return is_mostly_hijri([entry.dates for entry in self.entries])


def load_corpus(
    root: Path, *, catalogue: Path | None = None, hijri_folders: bool = False, cache_dir: Path | None = None
) -> Corpus:
    """Find the pages under a directory and their dates, without decoding any image.

    If `catalogue` is None, the dates come from the first of these sources that is present. If that source is
    invalid, the later ones are not tried.

    1. A table directly in `root`.
    2. TEI files anywhere under `root`.
    3. A table in a subdirectory.
    4. The names of files or directories.

    Args:
        root: The directory of the corpus.
        catalogue: A table, a TEI file, or a directory of TEI files. A relative path is looked up in the working
            directory, and then in `root`.
        hijri_folders: Whether directories that are named by a bare number are Hijri centuries.
        cache_dir: The cache directory for IIIF manifests and images. If None, the default one.

    Returns:
        The corpus.

    Raises:
        MdatingError: If `root` or `catalogue` does not exist, if the catalogue is invalid or ambiguous, or if no
            page has a date.
    """
    root = Path(root).expanduser()
    if not root.exists():
        raise MdatingError(f"The corpus directory {root} does not exist.")
    if not root.is_dir():
        raise MdatingError(f"The corpus path {root} is not a directory. Specify the directory that contains the pages.")

    loader = _CorpusLoader(root, cache_dir=cache_dir)
    if catalogue:
        return loader.load_from_path(_resolve_catalogue_path(Path(catalogue).expanduser(), root))
    return loader.load_from_detected_source(hijri_folders=hijri_folders)


class _TableSearch(NamedTuple):
    """The catalogue among some tables, if there is one, and why each of the others cannot be read as a catalogue."""

    catalogue: Catalogue | None
    errors_by_path: dict[Path, MdatingError]


class _CorpusLoader:
    """Lists a directory once, and builds a `Corpus` from any source of dates."""

    def __init__(self, root: Path, *, cache_dir: Path | None) -> None:
        self._root = root
        self._cache_dir = cache_dir
        self._files = list(walk_files(root))
        self._page_files = select_page_files(self._files)

    def load_from_path(self, catalogue_path: Path) -> Corpus:
        """Load the corpus with the dates of an explicitly specified catalogue.

        Args:
            catalogue_path: An existing table, TEI file, or directory of TEI files.

        Returns:
            The corpus, with the layout "catalogue" or "tei".

        Raises:
            MdatingError: If the catalogue is invalid, or assigns a date to no page.
        """
        if catalogue_path.is_dir():
            tei_paths = select_tei_files(list(walk_files(catalogue_path)))
        elif catalogue_path.suffix.lower() in TEI_SUFFIXES:
            tei_paths = [catalogue_path]
        else:
            return self._load_from_catalogue(read_catalogue(catalogue_path))

        tei_catalogue = read_tei_records(tei_paths)
        if tei_catalogue.is_empty:
            raise MdatingError(f"{catalogue_path} contains no TEI msDesc, other than mdating's own predictions.")
        return self._load_from_tei(tei_catalogue, catalogue_name=str(catalogue_path))

    def load_from_detected_source(self, *, hijri_folders: bool) -> Corpus:
        """Load the corpus from the first source of dates that applies, in the order that `load_corpus` documents.

        Args:
            hijri_folders: Whether directories that are named by a bare number are Hijri centuries.

        Returns:
            The corpus, with the layout of the detected source.

        Raises:
            MdatingError: If the detected source is invalid or ambiguous, or if no source assigns a date to any page.
        """
        table_paths = [path for path in self._files if path.suffix.lower() in TABLE_SUFFIXES]
        root_tables = _search_tables([path for path in table_paths if path.parent == self._root])
        if root_tables.catalogue:
            return self._load_from_catalogue(root_tables.catalogue)
        for error in root_tables.errors_by_path.values():
            if not isinstance(error, UnrelatedTableError):
                raise error

        tei_catalogue = read_tei_records(select_tei_files(self._files))
        if _overrides_path_names(tei_catalogue, self._list_directory_names()):
            corpus = self._load_from_tei(tei_catalogue, catalogue_name="The TEI catalogue")
            return self._report_unused_tables(corpus, root_tables)

        # A table in a subdirectory is less likely to be meant as the catalogue, so its errors are not reported.
        nested_tables = _search_tables([path for path in table_paths if path.parent != self._root])
        if nested_tables.catalogue:
            return self._report_unused_tables(self._load_from_catalogue(nested_tables.catalogue), root_tables)

        path_corpus = self._load_from_path_names(hijri_folders=hijri_folders)
        if path_corpus:
            return self._report_unused_tables(path_corpus, root_tables)
        if root_tables.errors_by_path:
            raise MdatingError("\n".join(map(str, root_tables.errors_by_path.values())))
        if not tei_catalogue.is_empty:
            return self._load_from_tei(tei_catalogue, catalogue_name="The TEI catalogue")
        raise MdatingError(self._describe_missing_source())

    def _list_directory_names(self) -> set[str]:
        return {name for path in self._page_files for name in path.relative_to(self._root).parts[:-1]}

    def _report_unused_tables(self, corpus: Corpus, tables: _TableSearch) -> Corpus:
        unused_tables = [
            SkippedPage(escape_file_name(path.name), page=None, reason=_UNUSED_TABLE_REASON)
            for path in tables.errors_by_path
        ]
        return replace(corpus, skipped=unused_tables + corpus.skipped)

    def _load_from_tei(self, catalogue: TeiCatalogue, *, catalogue_name: str) -> Corpus:
        result = match_tei_records(catalogue, self._root, self._page_files, cache_dir=self._cache_dir)
        if not result.entries:
            raise MdatingError(self._describe_empty_result(catalogue_name, result.skipped))
        return self._build_corpus("tei", result)

    def _load_from_catalogue(self, catalogue: Catalogue) -> Corpus:
        result = match_catalogue(catalogue, self._root, self._page_files, cache_dir=self._cache_dir)
        if not result.entries:
            raise MdatingError(self._describe_empty_result(str(catalogue.path), result.skipped))
        return self._build_corpus("catalogue", result)

    def _load_from_path_names(self, *, hijri_folders: bool) -> Corpus | None:
        if not self._page_files:
            return None
        relative_paths: list[PurePath] = [path.relative_to(self._root) for path in self._page_files]
        inferred_labels = infer_labels(self._root, relative_paths, hijri_folders=hijri_folders)
        if inferred_labels is None:
            return None
        result = build_entries(self._root, inferred_labels.labels, cache_dir=self._cache_dir)
        return self._build_corpus(inferred_labels.layout, result)

    def _build_corpus(self, layout: str, result: LabellingResult) -> Corpus:
        name = self._root.resolve().name
        return Corpus(name=name, root=self._root, layout=layout, entries=result.entries, skipped=result.skipped)

    def _describe_empty_result(self, catalogue_name: str, skipped_pages: list[SkippedPage]) -> str:
        """Format the error for a catalogue without dated pages, with a count and an example for each skip reason."""
        reason_counts = Counter(skipped_page.reason for skipped_page in skipped_pages)
        causes = []
        for reason in list(reason_counts)[:_MAX_LISTED_REASONS]:
            example = next(skipped_page for skipped_page in skipped_pages if skipped_page.reason == reason)
            causes.append(f"{reason} ({reason_counts[reason]}, such as {example.file})")
        explanation = "; ".join(causes) or "it has no rows"
        return f"{catalogue_name} assigns a date to no page under {self._root}: {explanation}."

    def _describe_missing_source(self) -> str:
        if not self._page_files:
            return f"The corpus directory {self._root} contains no images, PDFs or catalogue."
        return (
            f"Found no dates for the {len(self._page_files)} files in {self._root}. Add a catalogue.csv with the "
            "columns 'file' and 'date', or sort them into directories named by date (1350, s. XIV, 7 AH). "
            "KERTAS and MPS file names are also supported."
        )


def _resolve_catalogue_path(catalogue_path: Path, root: Path) -> Path:
    for candidate_path in (catalogue_path, root / catalogue_path):
        if candidate_path.is_file() or candidate_path.is_dir():
            return candidate_path
    if catalogue_path.is_absolute():
        raise MdatingError(f"The catalogue {catalogue_path} does not exist.")
    raise MdatingError(f"The catalogue {catalogue_path} does not exist in the working directory or in {root}.")


def _overrides_path_names(catalogue: TeiCatalogue, directory_names: set[str]) -> bool:
    """Check whether TEI files are the source of dates, and not just transcriptions of pages that are sorted by date.

    They are if any is invalid or states a date, or if a directory such as "1136" is named after a record.
    """
    units = [unit for record in catalogue.records for unit in record.units]
    if catalogue.errors_by_path or any(unit.origin.text != UNDATED_REASON for unit in units):
        return True
    record_numbers = {split_shelfmark(name)[-1] for unit in units for name in unit.names if split_shelfmark(name)}
    return any(name.isdecimal() and name.lstrip("0") in record_numbers for name in directory_names)


def _search_tables(table_paths: list[Path]) -> _TableSearch:
    """Find the only catalogue among tables, other than mdating's own output."""
    conventional_paths = [path for path in table_paths if path.stem.lower() in _CATALOGUE_STEMS]
    catalogues = [read_catalogue(path) for path in conventional_paths]
    errors_by_path = {}
    for path in table_paths:
        if conventional_paths or path.name in _NON_CATALOGUE_FILE_NAMES:
            continue
        try:
            catalogue = read_catalogue(path)
        except MdatingError as error:
            errors_by_path[path] = error
            continue
        if not catalogue.is_prediction_output:
            catalogues.append(catalogue)

    if len(catalogues) > 1:
        paths = ", ".join(str(catalogue.path) for catalogue in catalogues[:_MAX_LISTED_CATALOGUES])
        raise MdatingError(f"Found several catalogues: {paths}. Keep only one, or select one with data.catalogue.")
    return _TableSearch(catalogues[0] if catalogues else None, errors_by_path)
