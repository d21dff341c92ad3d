"""The public function `mdating.parse_date`."""

from os import PathLike
from pathlib import Path

from mdating.corpus import dates
from mdating.corpus.calendars import DateRange
from mdating.corpus.dates.eras import parse_calendar_name
from mdating.corpus.dates.reigns import load_reign_table
from mdating.errors import DateError


def parse_date(text: str, reigns: str | PathLike[str] | None = None, *, calendar: str | None = None) -> DateRange:
    """Parse a catalogue date expression into a year range.

    Args:
        text: The date, such as `"s. XIII in."`, `"c. 1350"` or `"700 AH"`.
        reigns: The path of a table with the header `ruler,first,last`, which extends the built-in English reigns.
        calendar: The calendar of a date that names none: "CE", "BCE" or "AH", or a name such as "Hijri" or
            "Gregorian". If None or empty, it is CE.

    Returns:
        The first and last possible year CE. Negative years are BCE.

    Raises:
        MdatingError: If `text` cannot be parsed or is ambiguous, `calendar` is unknown, or `reigns` cannot be read.

    Examples:
        >>> date_range = parse_date("700 AH")
        >>> date_range.not_before, date_range.not_after
        (1300, 1301)
        >>> print(parse_date("700", calendar="AH"))
        1300 to 1301
    """
    era = parse_calendar_name(calendar) if calendar else None
    if calendar and era is None:
        raise DateError(f'calendar must be "CE", "BCE" or "AH", got {calendar!r}.')
    reign_table = load_reign_table(Path(reigns).expanduser()) if reigns else None
    return dates.parse_date(str(text), era=era, reigns=reign_table)
