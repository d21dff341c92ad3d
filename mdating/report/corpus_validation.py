"""Print the validation of a corpus on the console."""

from collections import Counter

from rich.console import Console

from mdating.corpus.labels.entries import SkippedPage
from mdating.corpus.validation import CenturySummary, CorpusValidation, DateInterpretation, DuplicateGroup
from mdating.report.console import make_plain_text, print_tables
from mdating.report.formatting import format_page_name
from mdating.report.table import Table

_MAX_LISTED_EXCLUDED_PAGES = 20
# For each value of `Corpus.layout`, the end of the phrase "dated by ...".
_LAYOUT_DESCRIPTIONS = {
    "tei": "TEI records",
    "catalogue": "its catalogue",
    "kertas": "KERTAS names, as Hijri centuries",
    "mps": "MPS file names",
    "folders": "its directory names",
}


def print_validation(validation: CorpusValidation, console: Console) -> None:
    """Print how a corpus was interpreted, and then whether it is sufficient for evaluation.

    Args:
        validation: The result of `validate_corpus`.
        console: The destination of the heading, the tables, the warnings and the errors.
    """
    console.print(make_plain_text(_format_heading(validation), style="bold"))
    if validation.corpus.is_generated:
        console.print(make_plain_text("These pages are generated, not real manuscripts.", style="yellow"))

    tables = [
        _build_century_table(validation.centuries),
        _build_date_table(validation.date_interpretations),
        _build_duplicate_table(validation.duplicate_groups),
        _build_skipped_table("Missing", validation.missing_pages),
        _build_skipped_table("Unreadable", validation.unreadable_pages),
        _build_skipped_table("Left out", validation.excluded_pages, max_row_count=_MAX_LISTED_EXCLUDED_PAGES),
    ]
    print_tables(console, tables)
    console.print()

    for warning in validation.warnings:
        console.print(make_plain_text(warning, style="yellow"))
    for error in validation.errors:
        console.print(make_plain_text(f"Not enough to evaluate. {error}", style="red"))
    if validation.is_sufficient:
        message = f"Enough to evaluate: {validation.group_count} independent groups of pages."
        console.print(make_plain_text(message, style="green"))


def _format_heading(validation: CorpusValidation) -> str:
    corpus = validation.corpus
    contents = f"{validation.page_count} readable pages"
    if validation.manuscript_count:
        contents += f" of {validation.manuscript_count} manuscripts"
    date_source = _LAYOUT_DESCRIPTIONS.get(corpus.layout, corpus.layout)
    return f"{corpus.name}: {contents}, dated by {date_source}."


def _build_century_table(centuries: list[CenturySummary]) -> Table:
    rows = [(century.name, century.page_count, century.manuscript_count or "not named") for century in centuries]
    return Table("Pages by period", ("Period", "Pages", "Manuscripts"), rows)


def _build_date_table(interpretations: list[DateInterpretation]) -> Table:
    rows = [
        (interpretation.text, interpretation.dates, interpretation.page_count) for interpretation in interpretations
    ]
    return Table("How each date was read", ("Written", "Read as (CE)", "Pages"), rows)


def _build_duplicate_table(duplicate_groups: list[DuplicateGroup]) -> Table:
    rows = []
    for group in duplicate_groups:
        page_names = [format_page_name(entry.page.file, entry.page.number) for entry in group.entries]
        distinct_dates = dict.fromkeys(str(entry.dates) for entry in group.entries)
        dates_text = ", ".join(distinct_dates)
        if group.has_conflicting_dates:
            dates_text = f"conflict: {dates_text}"
        rows.append((", ".join(page_names), dates_text))
    return Table(f"Duplicates ({len(rows)})", ("Copies of one page", "Dates"), rows)


def _build_skipped_table(title: str, skipped_pages: list[SkippedPage], *, max_row_count: int | None = None) -> Table:
    if max_row_count is not None and len(skipped_pages) > max_row_count:
        # The rarest reasons come first, so that one invalid record is not hidden among many unlisted files.
        reason_counts = Counter(skipped_page.reason for skipped_page in skipped_pages)
        skipped_pages = sorted(skipped_pages, key=lambda skipped_page: reason_counts[skipped_page.reason])
    rows = []
    for skipped_page in skipped_pages[:max_row_count]:
        rows.append((format_page_name(skipped_page.file, skipped_page.page), skipped_page.reason))
    omitted_count = len(skipped_pages) - len(rows)
    if omitted_count:
        rows.append((f"and {omitted_count} more", ""))
    return Table(f"{title} ({len(skipped_pages)})", ("File", "Reason"), rows)
