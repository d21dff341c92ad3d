"""Summarize how a corpus was interpreted, and check whether it is sufficient for training."""

from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from mdating.corpus.calendars import DateRange, compute_century, to_hijri_year
from mdating.corpus.copies.index import identify_images
from mdating.corpus.copies.signature import PageSignature
from mdating.corpus.corpus import Corpus
from mdating.corpus.groups import compute_group_ids
from mdating.corpus.labels.entries import MISSING_FILE_REASON, CorpusEntry, SkippedPage
from mdating.corpus.pages import compute_page_signature, compute_pixel_hash
from mdating.corpus.pages.regions.region import Region
from mdating.errors import UnreadablePageError
from mdating.runtime.cpus import count_usable_cpus

#: The number of independent groups of pages that training requires.
MIN_GROUP_COUNT = 5
#: The number of independent groups from which calibrated intervals are reliable.
RELIABLE_GROUP_COUNT = 30

# Larger scans are reduced to this size before hashing, as in training, so that both find the same duplicates.
_MAX_HASHED_PIXELS = 24_000_000
_MAX_DECODER_THREADS = 4
_ORDINAL_SUFFIXES = {1: "st", 2: "nd", 3: "rd"}


@dataclass(frozen=True)
class CenturySummary:
    """The readable pages whose date range has its midpoint in one century.

    Attributes:
        name: The century, such as "14th century" or "8th century AH".
        page_count: The number of pages.
        manuscript_count: The number of named manuscripts.
    """

    name: str
    page_count: int
    manuscript_count: int


@dataclass(frozen=True)
class DateInterpretation:
    """A distinct date text and its parsed range.

    Attributes:
        text: The original text of the date.
        dates: The parsed range.
        page_count: The number of pages with this text and range.
    """

    text: str
    dates: DateRange
    page_count: int


@dataclass(frozen=True)
class DuplicateGroup:
    """Pages that show the same image, which may have been saved again, rescaled or cropped.

    Attributes:
        entries: Two or more pages.
    """

    entries: list[CorpusEntry]

    @property
    def has_conflicting_dates(self) -> bool:
        """Whether the pages have different dates."""
        return _count_distinct_dates(self.entries) > 1


@dataclass(frozen=True, kw_only=True)
class CorpusValidation:
    """The result of `validate_corpus`.

    Attributes:
        corpus: The corpus that was validated.
        page_count: The number of readable pages.
        manuscript_count: The number of named manuscripts among the readable pages.
        group_count: The number of groups of readable pages that share no manuscript, writer or image.
        centuries: The readable pages by century, in chronological order.
        date_interpretations: Each distinct date text, in chronological order.
        duplicate_groups: The sets of pages that show the same image.
        missing_pages: The files that the catalogue names, and that do not exist.
        unreadable_pages: The pages that cannot be decoded.
        excluded_pages: The files and pages that were skipped for another reason, such as having no date.
        errors: The messages of the conditions that prevent training.
        warnings: The messages of the conditions that make scores less reliable.
    """

    corpus: Corpus
    page_count: int
    manuscript_count: int
    group_count: int
    centuries: list[CenturySummary]
    date_interpretations: list[DateInterpretation]
    duplicate_groups: list[DuplicateGroup]
    missing_pages: list[SkippedPage]
    unreadable_pages: list[SkippedPage]
    excluded_pages: list[SkippedPage]
    errors: list[str]
    warnings: list[str]

    @property
    def is_sufficient(self) -> bool:
        """Whether a model can be trained and evaluated on the corpus."""
        return not self.errors


class _Century(NamedTuple):
    """A century, negative for BCE. Hijri centuries sort last, because in a Hijri corpus all others precede 622."""

    is_hijri: bool
    number: int


class _PageIdentity(NamedTuple):
    pixel_hash: str
    signature: PageSignature


def validate_corpus(corpus: Corpus) -> CorpusValidation:
    """Decode every page once, and count the pages, manuscripts, duplicates and independent groups.

    Args:
        corpus: The result of `load_corpus`.

    Returns:
        The counts, the pages that cannot be used, and any errors and warnings.
    """
    thread_count = min(_MAX_DECODER_THREADS, count_usable_cpus())
    with ThreadPoolExecutor(thread_count) as executor:
        results = list(executor.map(_identify_page, corpus.entries))

    identities = []
    readable_entries = []
    unreadable_pages = []
    for entry, result in zip(corpus.entries, results, strict=True):
        if isinstance(result, SkippedPage):
            unreadable_pages.append(result)
        else:
            identities.append(result)
            readable_entries.append(entry)

    image_ids = identify_images([identity.pixel_hash for identity in identities], dict(identities))
    group_count = _count_groups(readable_entries, image_ids)
    duplicate_groups = _find_duplicate_groups(readable_entries, image_ids)
    return CorpusValidation(
        corpus=corpus,
        page_count=len(readable_entries),
        manuscript_count=_count_manuscripts(readable_entries),
        group_count=group_count,
        centuries=_summarize_centuries(readable_entries, use_hijri=corpus.is_hijri),
        date_interpretations=_list_date_interpretations(corpus.entries),
        duplicate_groups=duplicate_groups,
        missing_pages=[page for page in corpus.skipped if page.reason == MISSING_FILE_REASON],
        unreadable_pages=unreadable_pages,
        excluded_pages=[page for page in corpus.skipped if page.reason != MISSING_FILE_REASON],
        errors=_collect_errors(readable_entries, group_count),
        warnings=_collect_warnings(readable_entries, group_count, duplicate_groups),
    )


def _identify_page(entry: CorpusEntry) -> _PageIdentity | SkippedPage:
    """Return the pixel hash and the signature of a page, or a `SkippedPage` if it cannot be decoded."""
    try:
        image = entry.page.read(_MAX_HASHED_PIXELS)
    except UnreadablePageError as error:
        return SkippedPage(entry.page.file, entry.page.number, str(error))
    return _PageIdentity(compute_pixel_hash(image), compute_page_signature(image))


def _find_duplicate_groups(entries: list[CorpusEntry], image_ids: list[str]) -> list[DuplicateGroup]:
    # All regions of an image have its ID. They are one group, but not duplicates.
    entries_by_image: dict[tuple[str, Region | None], list[CorpusEntry]] = defaultdict(list)
    for entry, image_id in zip(entries, image_ids, strict=True):
        entries_by_image[image_id, entry.page.region].append(entry)
    return [DuplicateGroup(duplicates) for duplicates in entries_by_image.values() if len(duplicates) > 1]


def _count_groups(entries: list[CorpusEntry], image_ids: list[str]) -> int:
    if not entries:
        return 0
    manuscripts = [entry.manuscript for entry in entries]
    writers = [entry.writer for entry in entries]
    group_ids = compute_group_ids(image_ids, manuscripts, writers)
    return len(set(group_ids))


def _count_manuscripts(entries: list[CorpusEntry]) -> int:
    return len({entry.manuscript for entry in entries if entry.manuscript})


def _count_distinct_dates(entries: list[CorpusEntry]) -> int:
    """Count the distinct ranges of years, whichever calendar they were written in."""
    return len({(entry.dates.not_before, entry.dates.not_after) for entry in entries})


def _list_date_interpretations(entries: list[CorpusEntry]) -> list[DateInterpretation]:
    page_counts = Counter((entry.date_text, entry.dates) for entry in entries)
    interpretations = [DateInterpretation(text, dates, count) for (text, dates), count in page_counts.items()]
    interpretations.sort(key=lambda item: (item.dates.not_before, item.dates.not_after, item.text))
    return interpretations


def _summarize_centuries(entries: list[CorpusEntry], *, use_hijri: bool) -> list[CenturySummary]:
    entries_by_century: dict[_Century, list[CorpusEntry]] = defaultdict(list)
    for entry in entries:
        century = _find_century(entry.dates.midpoint, use_hijri=use_hijri)
        entries_by_century[century].append(entry)
    return [
        CenturySummary(_format_century(century), len(century_entries), _count_manuscripts(century_entries))
        for century, century_entries in sorted(entries_by_century.items())
    ]


def _find_century(ce_year: int, *, use_hijri: bool) -> _Century:
    if use_hijri:
        hijri_year = to_hijri_year(ce_year)
        if hijri_year:
            return _Century(is_hijri=True, number=compute_century(hijri_year))
    return _Century(is_hijri=False, number=compute_century(ce_year))


def _format_century(century: _Century) -> str:
    number = abs(century.number)
    suffix = "th" if number in (11, 12, 13) else _ORDINAL_SUFFIXES.get(number % 10, "th")
    name = f"{number}{suffix} century"
    if century.is_hijri:
        return f"{name} AH"
    if century.number < 0:
        return f"{name} BCE"
    return name


def _collect_errors(entries: list[CorpusEntry], group_count: int) -> list[str]:
    errors = []
    if group_count < MIN_GROUP_COUNT:
        errors.append(f"Training requires at least {MIN_GROUP_COUNT} independent manuscripts; found {group_count}.")
    date_count = _count_distinct_dates(entries)
    if date_count < 2:
        errors.append(f"Training requires at least 2 distinct dates; found {date_count}.")
    return errors


def _collect_warnings(
    entries: list[CorpusEntry], group_count: int, duplicate_groups: list[DuplicateGroup]
) -> list[str]:
    warnings = []
    if MIN_GROUP_COUNT <= group_count < RELIABLE_GROUP_COUNT:
        warnings.append(
            f"Reliable intervals require about {RELIABLE_GROUP_COUNT} or more manuscripts; found {group_count}."
        )

    ungrouped_count = sum(not entry.manuscript and not entry.writer for entry in entries)
    if ungrouped_count:
        warnings.append(
            f"No manuscript or writer is specified for {ungrouped_count} of {len(entries)} pages. Pages of one "
            "manuscript may then be in both the training set and the test set, which inflates the scores."
        )

    conflict_count = sum(group.has_conflicting_dates for group in duplicate_groups)
    if conflict_count:
        warnings.append(f"Duplicate images with conflicting dates: {conflict_count}.")

    split_manuscripts = _find_manuscripts_in_several_folds(entries)
    if split_manuscripts:
        warnings.append(
            f"Manuscripts in more than one fold or split: {len(split_manuscripts)}, such as {split_manuscripts[0]}."
        )
    return warnings


def _find_manuscripts_in_several_folds(entries: list[CorpusEntry]) -> list[str]:
    folds_by_manuscript: dict[str, set[str]] = defaultdict(set)
    for entry in entries:
        fold = entry.split or entry.fold  # A split replaces the folds.
        if entry.manuscript and fold:
            folds_by_manuscript[entry.manuscript].add(fold)
    return sorted(manuscript for manuscript, folds in folds_by_manuscript.items() if len(folds) > 1)
