"""Parse the whole text of a date, which may contain several statements and remarks.

A *statement* is one expression of a date, such as "s. XIV" or "1342". Statements that date different parts of a
manuscript are merged: "s. XII; s. XIV". Statements that repeat one date are intersected: "s. XIV (1342)".
Unrecognized text is rejected.

Upper-case names such as `REIGN` are tokens, which `mdating.corpus.dates.tokenizer` defines.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import NamedTuple

from mdating.corpus.calendars import DateRange, compute_gap, intersect_ranges, merge_ranges
from mdating.corpus.dates.clauses import Clause, split_into_parts
from mdating.corpus.dates.days import reduce_days
from mdating.corpus.dates.ranges import parse_statement
from mdating.corpus.dates.reigns import ReignTable, load_english_reign_table
from mdating.corpus.dates.terms import CE_OR_AH, NumberUnit
from mdating.corpus.dates.text import contains_arabic_script, normalize_text
from mdating.corpus.dates.tokenizer import split_words, tokenize_words
from mdating.errors import DateError
from mdating.io.redaction import redact_urls

_MAX_TEXT_LENGTH = 300
# Numbers that are further apart belong to different calendars, or one of them is not a year.
_MAX_PART_GAP_YEARS = 500
# With one of these tokens, a clause bounds or restates the date, so it cannot be ignored.
_SIGNIFICANT_TOKENS = frozenset({"AFTER", "BEFORE", "FROM", "CIRCA", "CAVEAT", "REIGN", "CE", "="})
_BOUND_TOKENS = frozenset({"AFTER", "BEFORE"})

# Patterns for the original text

# "1350", "-400"
_INTEGER = re.compile(r" *[-+]?[0-9]{1,9} *")
# "H. 800", where H may abbreviate "Hijri" or the Spanish "hacia" (circa).
_LEADING_H = re.compile(r"\W*H\W*\d")
# "-400-330", where the second hyphen may or may not be a minus sign too.
_RANGE_FROM_NEGATIVE_YEAR = re.compile(r"- (?P<first_year>\d+) [ ]?-[ ]? (?P<last_year>\d+)", re.VERBOSE)

# Patterns for lines of tokens

# "france", "scotland", "emperor": a realm whose rulers have the same names as English ones.
_FOREIGN_REALM = re.compile(
    r"\b(?:franc|french|scot|castil|aragon|spa[ni]|portug|german|emp[ei]r|sicil|naples|swed)\S*"
)
# "14TH" or "14ROMAN", unless it belongs to a day.
_CENTURY_NUMBER = re.compile(r"(?P<century>\d+) (?:TH|ROMAN) \b (?![ ]DAY)", re.VERBOSE)
# "25:75"
_PORTION = re.compile(r"\d+:\d+")
# "50"
_SHORT_NUMBER = re.compile(r"\d\d?")
# "5 louis 9ROMAN", "DAY 14TH his reign"
_UNKNOWN_REGNAL_YEAR = re.compile(r"(?:DAY[ ])? \d\d?(?:TH)? [ ] (?:[a-z]+[ ])+ (?: \d+ROMAN | reign )", re.VERBOSE)
# "5536", "12 adar 5536": the years 4000 to 7999 are counted from the Creation.
_ANNO_MUNDI_YEAR = re.compile(r"(?:.*[ ])? [4-7]\d{3}", re.VERBOSE)


@lru_cache(maxsize=4096)
def parse_date(
    text: str, *, unit: NumberUnit | None = None, era: str | None = None, reigns: ReignTable | None = None
) -> DateRange:
    """Parse a catalogue date expression into a year range.

    Args:
        text: The date, of at most 300 characters.
        unit: Whether a bare number up to 21 is a "year" or a "century". If None, such a number is rejected.
        era: The era to use if `text` names none: "CE", "BCE" or "AH". With the name of another calendar, such a
            text is rejected. If None, the era is CE, but a date in Arabic script that could be AH is rejected.
        reigns: The reigns that regnal years may refer to. If None, the English monarchs.

    Returns:
        The range of years CE.

    Raises:
        DateError: If `text` is malformed, ambiguous or contradictory. The message is one line that quotes `text`
            and states the cause.

    Examples:
        >>> parse_date("s. XIII ex.")
        DateRange(not_before=1276, not_after=1300, hijri=False)
        >>> parse_date("700 AH")
        DateRange(not_before=1300, not_after=1301, hijri=True)
    """
    try:
        _validate_text(text)
        if not era:
            era = CE_OR_AH if contains_arabic_script(text) else "CE"
        elif era == "AH" and "MONTH" in tokenize_words(split_words(text)):
            era = "CE"  # Catalogues of Islamic manuscripts also mark a date such as "24 June 1443" as Hijri.
        if reigns is None:
            reigns = load_english_reign_table()
        return _DateParser(unit=unit, default_era=era, reigns=reigns).parse_text(text)
    except DateError as error:
        quoted_text = redact_urls(text)[:_MAX_TEXT_LENGTH]
        message = f'Cannot parse the date "{quoted_text}": {error}.'
        raise DateError(_replace_unprintable_characters(message)) from None


def parse_year_bounds(earliest: int | str | None, latest: int | str | None) -> tuple[int | None, int | None]:
    """Convert two optional bounds of a date to years CE.

    Args:
        earliest: The lower bound: a year CE, a date in any form that `parse_date` accepts, or None.
            An integer string is always a year CE, and never a century.
        latest: The upper bound, in the same forms.

    Returns:
        The first year of `earliest` and the last year of `latest`. None stays None.

    Raises:
        DateError: If a string cannot be parsed, or a bound is the year 0.

    Examples:
        >>> parse_year_bounds("-400", "700 AH")
        (-400, 1301)
    """
    if isinstance(earliest, str):
        earliest = _parse_bound(earliest).not_before
    if isinstance(latest, str):
        latest = _parse_bound(latest).not_after
    for name, year in (("earliest", earliest), ("latest", latest)):
        if year == 0:
            raise DateError(f"{name} must not be 0: there is no year 0, and 1 BCE is -1.")
    return earliest, latest


def _parse_bound(text: str) -> DateRange:
    if _INTEGER.fullmatch(text):
        return DateRange(int(text), int(text))
    return parse_date(text)


def _validate_text(text: str) -> None:
    """Reject an overlong text, and the ambiguities that are no longer visible after tokenization."""
    if len(text) > _MAX_TEXT_LENGTH:
        raise DateError(f"it must have at most {_MAX_TEXT_LENGTH} characters, got {len(text)}")
    if _LEADING_H.match(text):
        raise DateError(
            'the prefix "H" is ambiguous between Hijri and hacia (circa); use a form such as AH 700 or c. 700'
        )
    match = _RANGE_FROM_NEGATIVE_YEAR.fullmatch(normalize_text(text))
    if match and int(match["last_year"]) < int(match["first_year"]):
        raise DateError(
            f"the last year, {match['last_year']}, may be BCE or CE; use a form such as 400-330 BCE or 400 BCE - 330 CE"
        )


def _replace_unprintable_characters(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


class _YearNumbering(NamedTuple):
    """The system in which a statement counts years."""

    is_regnal: bool
    is_hijri: bool
    is_bce: bool


@dataclass(frozen=True)
class _Statement:
    """A parsed statement, and the tokens that it was parsed from."""

    dates: DateRange
    tokens: list[str]

    @property
    def year_numbering(self) -> _YearNumbering:
        return _YearNumbering(
            is_regnal="REIGN" in self.tokens, is_hijri=self.dates.hijri, is_bce=self.dates.not_before < 0
        )


class _ParsedPrefix(NamedTuple):
    """The statement at the start of a list of clauses, and the number of clauses that it consists of."""

    statement: _Statement
    clause_count: int


@dataclass(frozen=True, kw_only=True)
class _DateParser:
    """A parser of date texts that share a unit, a default era and a reign table.

    Attributes:
        unit: Whether a bare number up to 21 is a "year" or a "century", or None if that is unknown.
        default_era: The era of a statement that names none.
        reigns: The reigns that regnal years may refer to.
        shared_century: An ordinal token for statements with only a portion of a century, such as "milieu" in
            "2e quart du XIIIe s.; milieu".
    """

    unit: NumberUnit | None
    default_era: str
    reigns: ReignTable
    shared_century: str | None = None

    def parse_text(self, text: str) -> DateRange:
        """Parse every part of a date, and combine all their statements.

        Args:
            text: The original text of the date.

        Returns:
            The range of years CE.

        Raises:
            DateError: If `text` is malformed, ambiguous or contradictory.
        """
        tokens = self._tokenize_text(text)
        _reject_foreign_ruler(tokens)
        parts = split_into_parts(text, self._tokenize_text, is_era_known=self.default_era == "AH")

        # If the text names exactly one century, it also applies to the parts that name none.
        parser = self
        centuries = {match["century"] for match in _CENTURY_NUMBER.finditer(" ".join(tokens))}
        if len(centuries) == 1 and len(parts) > 1:
            parser = replace(self, shared_century=f"{centuries.pop()}TH")

        statements = []
        for clauses in parts:
            statements.extend(parser._parse_part(clauses))
        return reduce(_combine_statements, statements).dates

    def _tokenize_text(self, text: str) -> list[str]:
        line = split_words(text)
        line = self.reigns.mark_regnal_years(line)
        tokens = tokenize_words(line)
        return reduce_days(tokens)

    def _parse_part(self, clauses: list[Clause]) -> list[_Statement]:
        """Parse the statements of one part. A statement in brackets restates the previous one."""
        statements: list[_Statement] = []
        while clauses:
            is_restatement = bool(statements) and clauses[0].is_bracketed
            if is_restatement and _has_unsupported_year_numbering(self._tokenize_text(clauses[0].text)):
                clauses = clauses[1:]  # "1456 (AM 5216)"
                continue
            statement, clause_count = self._parse_longest_prefix(clauses)
            if is_restatement:
                statement = _intersect_statements(statements.pop(), statement)
            statements.append(statement)
            clauses = clauses[clause_count:]
        return statements

    def _parse_longest_prefix(self, clauses: list[Clause]) -> _ParsedPrefix:
        """Parse as many leading clauses as form one statement, or raise the error of the longest attempt."""
        errors = []
        for clause_count in range(len(clauses), 0, -1):
            try:
                return _ParsedPrefix(self._parse_prefix(clauses[:clause_count]), clause_count)
            except DateError as error:
                errors.append(error)
        raise errors[0]

    def _parse_prefix(self, clauses: list[Clause]) -> _Statement:
        """Parse clauses as one statement. Of "AM 5216 (1456)", only the conversion in brackets is used."""
        *leading_clauses, last_clause = clauses
        if last_clause.is_bracketed:
            leading_tokens = self._tokenize_text(_join_clauses(leading_clauses))
            if _has_unsupported_year_numbering(leading_tokens):
                return replace(self, default_era="CE")._parse_clauses([last_clause])
            if _is_open_range(leading_tokens) and not _BOUND_TOKENS.intersection(self._tokenize_text(last_clause.text)):
                # "Before 1306 [13th cent.]" is a date that a bound narrows.
                return self._parse_clauses([last_clause, Clause(" ", _join_clauses(leading_clauses))])
            statement = self._try_parse_conversion(leading_clauses, last_clause)
            if statement:
                return statement
        return self._parse_clauses(clauses)

    def _try_parse_conversion(self, leading_clauses: list[Clause], bracketed_clause: Clause) -> _Statement | None:
        """Parse a Hijri date and its conversion in brackets separately, so that no range spans the bracket."""
        if not leading_clauses:
            return None
        for leading_era, bracketed_era in (("AH", "CE"), ("CE", "AH")):
            with suppress(DateError):
                first = replace(self, default_era=leading_era)._parse_clauses(leading_clauses)
                second = replace(self, default_era=bracketed_era)._parse_clauses([bracketed_clause])
                intersection = intersect_ranges(first.dates, second.dates)
                if intersection and first.dates.hijri != second.dates.hijri and self.default_era != "BCE":
                    return replace(first, dates=intersection)
        return None

    def _parse_clauses(self, clauses: list[Clause]) -> _Statement:
        tokens = self._tokenize_text(_join_clauses(clauses))
        line = " ".join(tokens)
        if self.shared_century and _PORTION.fullmatch(line):
            tokens.append(self.shared_century)
        if clauses[0].has_siblings and _SHORT_NUMBER.fullmatch(line):
            raise DateError(f"the number {line} is ambiguous: it may be a year, a day or a century")
        dates = parse_statement(tokens, unit=self.unit, default_era=self.default_era)
        return _Statement(dates, tokens)


def _join_clauses(clauses: list[Clause]) -> str:
    return "".join(str(clause) for clause in clauses)


def _is_open_range(tokens: list[str]) -> bool:
    bound_tokens = [token for token in tokens if token in _BOUND_TOKENS]
    return len(bound_tokens) == 1 and tokens[0] in _BOUND_TOKENS


def _reject_foreign_ruler(tokens: list[str]) -> None:
    """Raise `DateError` for "5 Henry IV of France", which has matched the English Henry IV."""
    if "REIGN" not in tokens:
        return
    realm_match = _FOREIGN_REALM.search(" ".join(tokens))
    if realm_match:
        raise DateError(f'the reign table has no ruler with this name for the realm "{realm_match[0]}"')


def _has_unsupported_year_numbering(tokens: list[str]) -> bool:
    """Check whether tokens are a date in an unknown calendar or reign: "an V", "5536" or "5 Louis IX"."""
    if _SIGNIFICANT_TOKENS.intersection(tokens):
        return False
    line = " ".join(tokens)
    if _UNKNOWN_REGNAL_YEAR.fullmatch(line) or _ANNO_MUNDI_YEAR.fullmatch(line):
        return True
    return "CALENDAR" in tokens and re.search(r"\d", line) is not None


def _combine_statements(first: _Statement, second: _Statement) -> _Statement:
    """Merge the dates of two parts or opinions. If they count years differently, they state one date twice."""
    if first.year_numbering != second.year_numbering:
        return _intersect_statements(first, second)
    if compute_gap(first.dates, second.dates) > _MAX_PART_GAP_YEARS:
        raise DateError(
            f"the parts of one manuscript must be at most {_MAX_PART_GAP_YEARS} years apart, "
            f"got {first.dates} and {second.dates}"
        )
    return replace(first, dates=merge_ranges([first.dates, second.dates]))


def _intersect_statements(first: _Statement, second: _Statement) -> _Statement:
    """Narrow two statements of one date to the years that both allow."""
    intersection = intersect_ranges(first.dates, second.dates)
    if intersection:
        return replace(first, dates=intersection)

    # Where the year began in March, one day has two consecutive years: "12 Feb. 1350 (1351)".
    merged_dates = merge_ranges([first.dates, second.dates])
    are_adjacent = compute_gap(first.dates, second.dates) == 1
    spans_at_most_three_years = merged_dates.not_after - merged_dates.not_before <= 2
    if are_adjacent and spans_at_most_three_years:
        return replace(first, dates=merged_dates)

    subject = "calendars" if first.dates.hijri != second.dates.hijri else "dates"
    raise DateError(f"the two {subject} disagree: {first.dates}, and {second.dates}")
