"""A workbench user's annotation of a page. Outputs show it in addition to the predicted date, never instead of it."""

from dataclasses import dataclass

from mdating.corpus.calendars import DateRange


@dataclass(frozen=True, kw_only=True)
class UserAnnotation:
    """A user's own date, note and known bounds for one page. Strings are as typed, and empty if not given.

    Attributes:
        date_text: The user's date, such as "s. XIV in.".
        date_range: The years of `date_text`, or None if it could not be parsed.
        note: A free-text note.
        known_earliest: A known lower bound of the date. `Dating.bounds` tells whether it was applied.
        known_latest: A known upper bound of the date.
    """

    date_text: str = ""
    date_range: DateRange | None = None
    note: str = ""
    known_earliest: str = ""
    known_latest: str = ""

    @property
    def has_date_or_note(self) -> bool:
        """Whether the user entered a date or a note."""
        return bool(self.date_text or self.note)

    def to_columns(self, *, applied_bounds: tuple[int | None, int | None]) -> dict[str, str | int | None]:
        """Convert to columns of an exported table of predictions.

        Args:
            applied_bounds: The prediction's `Dating.bounds`. A bound that was not applied is left empty.

        Returns:
            The values by column name.
        """
        applied_earliest, applied_latest = applied_bounds
        return {
            "known_earliest": "" if applied_earliest is None else self.known_earliest,
            "known_latest": "" if applied_latest is None else self.known_latest,
            "scholar_date": self.date_text,
            "scholar_not_before": self.date_range.not_before if self.date_range else None,
            "scholar_not_after": self.date_range.not_after if self.date_range else None,
            "scholar_note": self.note,
        }
