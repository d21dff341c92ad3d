"""The output of every source of labels: the dated pages, and the skipped ones."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from mdating.corpus.calendars import DateRange
from mdating.corpus.pages.page import Page
from mdating.io.redaction import RedactedFieldsMixin

#: The path of a local file, or the URL of an image or of a IIIF manifest. A source has one or more pages.
type PageSource = Path | str
#: The set to which a catalogue assigns a page.
type SplitName = Literal["train", "test"]

SPLIT_NAMES: tuple[SplitName, ...] = ("train", "test")

# Values of `SkippedPage.reason` that several sources of labels share.
MISSING_FILE_REASON = "the file is missing"
UNDATED_REASON = "no date in the catalogue"
UNLISTED_REASON = "not in the catalogue"


@dataclass(frozen=True)
class CorpusEntry(RedactedFieldsMixin):
    """A page and its labels. Credentials in URLs are redacted from the text fields.

    Attributes:
        page: The page, which has not been decoded, with the region and the orientation that its catalogue row states.
        dates: The years in which the page was written.
        manuscript: The name of the manuscript, or None if it is unknown.
        writer: The name of the writer, or None if it is unknown.
        fold: The cross-validation fold that the catalogue assigns, or None.
        date_text: The original text of the date.
        columns: The non-empty cells of the page's catalogue row, by header in lower case.
        split: The set that the catalogue assigns. It is None for all entries of a corpus, or for none.
    """

    page: Page
    dates: DateRange
    manuscript: str | None
    writer: str | None
    fold: str | None
    date_text: str
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)
    split: SplitName | None = field(default=None, kw_only=True)


@dataclass(frozen=True)
class SkippedPage(RedactedFieldsMixin):
    """A page or a whole file that is excluded. The field names are the columns of skipped.csv.

    Attributes:
        file: The display name of the file.
        page: The page number from 1, or None for the whole file.
        reason: The cause of the exclusion, as a message for the user.
    """

    file: str
    page: int | None
    reason: str


class LabellingResult(NamedTuple):
    """The outcome of labelling the files of a corpus.

    Attributes:
        entries: The pages that have a date.
        skipped: The files and pages that are excluded.
    """

    entries: list[CorpusEntry]
    skipped: list[SkippedPage]
