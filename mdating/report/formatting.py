"""Formatting of metrics, years and page names as text."""

from mdating.corpus.calendars import (
    DateRange,
    compute_century,
    compute_century_bounds,
    convert_hijri_century,
    to_hijri_year,
)

#: The name of each metric, by its key in metrics.json.
METRIC_HEADERS = {
    "interval_error": "Interval error",
    "mae": "MAE",
    "accuracy": "Accuracy",
    "cs25": "CS(25)",
    "coverage80": "80% coverage",
    "width80": "80% width",
}

PERCENTAGE_METRICS = ("accuracy", "cs25", "coverage80")  # The other metrics are in years.


def format_metric(metric_name: str, value: float | None) -> str:
    """Format the value of a metric with one decimal.

    Args:
        metric_name: The key of the metric in metrics.json.
        value: A fraction or a number of years, depending on the metric.

    Returns:
        A percentage for a fraction, a plain number for years, and an empty string for None.

    Examples:
        >>> format_metric("accuracy", 0.625), format_metric("mae", 41.27)
        ('62.5%', '41.3')
    """
    if value is None:
        return ""
    if metric_name in PERCENTAGE_METRICS:
        return f"{value:.1%}"
    return f"{value:.1f}"


def format_year_range(first_year: int | None, last_year: int | None = None, *, hijri: bool = False) -> str:
    """Format a year or a range of years.

    Args:
        first_year: A calendar year, negative for BCE.
        last_year: The last year of the range, or None for a single year.
        hijri: Whether to append the Hijri years. They are omitted if the range ends before the Hijra.

    Returns:
        The text, which is empty if `first_year` is None.

    Examples:
        >>> format_year_range(-456), format_year_range(1287, 1301, hijri=True)
        ('456 BCE', '1287 to 1301 (686 to 700 AH)')
    """
    if first_year is None:
        return ""
    last_year = last_year or first_year
    text = str(DateRange(first_year, last_year))
    if not hijri:
        return text
    last_hijri_year = to_hijri_year(last_year)
    if not last_hijri_year:
        return text
    if first_year == last_year:
        return f"{text} ({last_hijri_year} AH)"
    hijri_century = format_hijri_century(first_year, last_year)
    if hijri_century:
        return f"{text} ({hijri_century})"
    first_hijri_year = to_hijri_year(first_year) or "before 1"
    return f"{text} ({first_hijri_year} to {last_hijri_year} AH)"


def format_hijri_century(first_year: int, last_year: int) -> str:
    """Format a range that is exactly one Hijri century. Converting its ends would make adjacent centuries overlap.

    Args:
        first_year: The first year CE.
        last_year: The last year CE.

    Returns:
        The century's Hijri years, or an empty string for any other range.

    Examples:
        >>> format_hijri_century(719, 816), format_hijri_century(719, 800)
        ('101 to 200 AH', '')
    """
    middle_hijri_year = to_hijri_year((first_year + last_year) // 2)
    if not middle_hijri_year:
        return ""
    century = compute_century(middle_hijri_year)
    dates = convert_hijri_century(century)
    if (dates.not_before, dates.not_after) != (first_year, last_year):
        return ""
    first_hijri_year, last_hijri_year = compute_century_bounds(century)
    return f"{first_hijri_year} to {last_hijri_year} AH"


def format_page_name(file: str, page_number: int | None) -> str:
    """Format the name of a page.

    Args:
        file: The name of the file or URL.
        page_number: The 1-based number of the page in the file.

    Returns:
        `file`, followed by the page number if the page is in a PDF or is not the first.

    Examples:
        >>> format_page_name("leaf.jpg", 1), format_page_name("book.pdf", 1)
        ('leaf.jpg', 'book.pdf, page 1')
    """
    if page_number and (page_number > 1 or file.lower().endswith(".pdf")):
        return f"{file}, page {page_number}"
    return file


def format_as_sentence(text: str) -> str:
    """Capitalize a phrase and end it with a full stop.

    Args:
        text: The phrase. Only its first letter changes case.

    Returns:
        The sentence.

    Examples:
        >>> format_as_sentence("the PDF is corrupt")
        'The PDF is corrupt.'
    """
    return f"{text[:1].upper()}{text[1:]}".removesuffix(".") + "."
