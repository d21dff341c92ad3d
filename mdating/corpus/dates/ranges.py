"""Parse the tokens of one statement of a date into a year range.

A *statement* is a single date expression, and a *term* is one year, year range or century with its modifiers.
`mdating.corpus.dates.tokenizer` defines the tokens. In outline, the grammar is:

    statement  = range                                   "s. XIV"
               | range ["=" | "/"] range                 "686 AH / 1287 CE": one date, stated twice
               | statement ("AFTER" | "BEFORE") range    "s. VIII, before 788"
    range      = term                                    "1342"
               | ["FROM" | "TURN"] term connector term   "1410-35", "between 1410 and 1435"
               | "AFTER" term "BEFORE" term              "after 1410, before 1435"
               | range "OR" range                        "1736/7 or 1741/2"
    connector  = "-" | "/" | "OR"

`mdating.corpus.dates.terms` parses each term.
"""

import re
from dataclasses import replace
from itertools import pairwise, product

from mdating.corpus.calendars import DateRange, compute_gap, intersect_ranges, merge_ranges
from mdating.corpus.dates.rewrite_rules import RewriteRule, apply_rules
from mdating.corpus.dates.term_resolution import propagate_context, resolve_term_pair
from mdating.corpus.dates.terms import ERAS, MAX_YEAR, MIN_YEAR, NumberUnit, Term, compute_term_range, parse_term
from mdating.errors import DateError

# Two numbers around a slash that are at least this many years apart are AH and CE, and not a range.
_MIN_CALENDAR_OFFSET_YEARS = 300

# A sign, or a numeric or keyword token. Anything else is a word that is not in the vocabulary.
_KNOWN_TOKEN = re.compile(r"[-/=±] | -? [0-9A-Z] [0-9A-Z:.]*", re.VERBOSE)
# "5 louis 9ROMAN": a regnal year of a ruler who is not in the reign table.
_UNKNOWN_REGNAL_YEAR = re.compile(r"(?:^|[ ]) \d\d?(?:TH)? [ ] [a-z]+ [ ] \d+ROMAN", re.VERBOSE)
# "CENTURY 8ROMAN BEFORE 788": a complete date, followed by a bound that narrows it.
_DATE_WITH_BOUND = re.compile(
    r"""
    (?: (?!AFTER|BEFORE|FROM) . )* \d .*?    # A number that no bound introduces.
    (?<!OR) (?<!-)                           # After a connector, the bound is an end of the range instead.
    [ ] (?:AFTER|BEFORE) [ ]
    """,
    re.VERBOSE,
)
# A century, a decade or a regnal year.
_PERIOD_TOKEN = re.compile(r"CENTURY | \d (?: TH | ROMAN | \.\. )", re.VERBOSE)
# The groups make `re.split` return the separators too.
_BOUND_SEPARATOR = re.compile(r" (?P<direction>AFTER|BEFORE) ")
_TERM_SEPARATOR = re.compile(r" (?P<connector>-|/|OR) ")

#: The rules that rewrite a list or a range in words as terms and connectors.
RANGE_RULES = (
    RewriteRule(
        example=("17 18 OR 19 CENTURY", "17 OR 18 OR 19 CENTURY"),
        pattern=r"^ (?P<century>\d\d?(?:TH)?) [ ] (?= \d\d?(?:TH)? [ ]OR[ ] \d\d?(?:TH)? [ ]CENTURY )",
        replacement=r"\g<century> OR ",
    ),
    RewriteRule(
        example=("AFTER 1410 OR BEFORE 1435", "1410 - 1435"),
        pattern=r"^ (?:FROM|AFTER) [ ] (?P<start>.+?) [ ] (?: OR[ ] | -[ ] )? BEFORE [ ]",
        replacement=r"\g<start> - ",
    ),
    RewriteRule(
        example=("FROM 1410 OR 1435", "1410 - 1435"),
        pattern=r"^ FROM [ ] (?P<start>.+?) [ ] (?:OR|-) [ ]",
        replacement=r"\g<start> - ",
    ),
)


def parse_statement(tokens: list[str], *, unit: NumberUnit | None, default_era: str) -> DateRange:
    """Parse one statement of a date.

    Args:
        tokens: The tokens of the statement, with days and regnal years reduced.
        unit: Whether a bare number up to 21 is a "year" or a "century", or None if that is unknown.
        default_era: The era to use if the tokens name none.

    Returns:
        The years CE that the statement allows.

    Raises:
        DateError: If the tokens are not a statement of the grammar, or are ambiguous or contradictory.

    Examples:
        >>> print(parse_statement(["1410", "-", "35"], unit=None, default_era="CE"))
        1410 to 1435
    """
    _validate_tokens(tokens)
    tokens = [token for token in tokens if token != "REIGN"]
    line = " ".join(tokens)
    if _DATE_WITH_BOUND.match(line):
        return _parse_date_with_bounds(line, unit=unit, default_era=default_era)

    # With an explicit AH, a second date is most likely the conversion. Otherwise a range is more likely.
    if "AH" in tokens:
        dates = _parse_restated_date(tokens, unit=unit, default_era=default_era)
        if dates:
            return dates
    try:
        return _parse_range(tokens, unit=unit, default_era=default_era)
    except DateError:
        if "AH" not in tokens and default_era != "BCE":
            dates = _parse_restated_date(tokens, unit=unit, default_era=default_era)
            if dates:
                return dates
        raise


def _validate_tokens(tokens: list[str]) -> None:
    """Raise `DateError` for unknown calendars, rulers and words, and for caveats."""
    if "CALENDAR" in tokens:
        raise DateError("unknown calendar; the year must be in CE, BCE or AH")
    if "reign" in tokens:  # The word remains only if the reign table matched no adjacent name.
        raise DateError("the ruler's name is missing, or is not listed in reigns.csv")
    for token in tokens:
        if not _KNOWN_TOKEN.fullmatch(token):
            message = f'unrecognized text "{token}"'
            if _UNKNOWN_REGNAL_YEAR.search(" ".join(tokens)):
                message += "; if it is a ruler's name, add the ruler to reigns.csv"
            raise DateError(message)
    if "CAVEAT" in tokens:
        raise DateError('unsupported qualifier, such as "copy" or "or later"; specify the year range of the writing')


def _find_last_era(tokens: list[str], *, default: str) -> str:
    return next((token for token in reversed(tokens) if token in ERAS), default)


def _parse_date_with_bounds(line: str, *, unit: NumberUnit | None, default_era: str) -> DateRange:
    """Parse a date, and narrow it by each bound that follows: "s. XIII, after 1250, before 1270"."""
    date_line, *directions_and_bounds = _BOUND_SEPARATOR.split(line)
    date_tokens = date_line.split()
    dates = parse_statement(date_tokens, unit=unit, default_era=default_era)
    bound_era = _find_last_era(date_tokens, default=default_era)

    for direction, bound_line in zip(directions_and_bounds[::2], directions_and_bounds[1::2], strict=True):
        bound = _parse_range(bound_line.split(), unit=unit, default_era=bound_era)
        if direction == "AFTER":
            allowed_years = DateRange(bound.not_before, MAX_YEAR)
        else:
            allowed_years = DateRange(MIN_YEAR, bound.not_after)
        intersection = intersect_ranges(dates, allowed_years)
        if not intersection:
            raise DateError(f'the date {dates} contradicts the bound "{direction.lower()} {bound}"')
        dates = intersection
    return dates


def _parse_restated_date(tokens: list[str], *, unit: NumberUnit | None, default_era: str) -> DateRange | None:
    """Parse one date that is stated twice: "686 AH / 1287 CE", "800/1397-8" or "s. XIII (1287)".

    Every split of `tokens` into two ranges is tried, with every plausible pair of eras. The result is the
    intersection of the first two ranges that agree, or None if no two do.
    """
    has_hijri_token = "AH" in tokens
    era_pairs = [("CE", "CE")] if has_hijri_token else [(default_era, default_era), ("AH", "CE"), ("CE", "AH")]

    for (left_era, right_era), split_index in product(era_pairs, range(1, len(tokens))):
        left_tokens = tokens[:split_index]
        right_tokens = tokens[split_index:]
        # Within one calendar, a slash connects the ends of a range.
        has_two_calendars = has_hijri_token or left_era != right_era
        if right_tokens[0] == "=" or (right_tokens[0] == "/" and has_two_calendars):
            right_tokens = right_tokens[1:]
        are_both_hijri = "AH" in left_tokens and "AH" in right_tokens
        separates_circa_from_year = left_tokens[-1] == "CIRCA"
        if are_both_hijri or separates_circa_from_year:
            continue
        if not has_two_calendars and "=" not in tokens and _is_enumeration(left_tokens, right_tokens):
            continue

        try:
            left_range = _parse_range(left_tokens, unit=unit, default_era=left_era)
            right_range = _parse_range(right_tokens, unit=unit, default_era=right_era)
        except DateError:
            continue
        dates = _reconcile_restated_ranges(left_range, right_range)
        if dates:
            return dates
    return None


def _is_enumeration(left_tokens: list[str], right_tokens: list[str]) -> bool:
    """Check whether adjacent dates in one calendar date different parts: "s. XII med., s. XII", "1850-1870, 1860".

    They restate one date only if exactly one of them is a period, as in "s. XIV, 1342" or "24 Ed. III, 1350".
    """
    period_count = sum(_PERIOD_TOKEN.search(" ".join(tokens)) is not None for tokens in (left_tokens, right_tokens))
    has_alternatives = any("OR" in tokens and tokens.count("CENTURY") > 1 for tokens in (left_tokens, right_tokens))
    return period_count != 1 or has_alternatives


def _reconcile_restated_ranges(first: DateRange, second: DateRange) -> DateRange | None:
    """Combine two ranges that could state the same date, or return None if they cannot."""
    intersection = intersect_ranges(first, second)
    if first.hijri == second.hijri:
        # In one calendar, one range must contain the other.
        return intersection if intersection in (first, second) else None
    if compute_gap(first, second) == 1:
        # Conversion tables differ by a day or two, which can change the year. The stated year CE is used.
        ce_range = second if first.hijri else first
        return replace(ce_range, hijri=True)
    return intersection


def _parse_range(tokens: list[str], *, unit: NumberUnit | None, default_era: str) -> DateRange:
    """Parse one term, or several terms and the connectors between them."""
    line = apply_rules(RANGE_RULES, " ".join(tokens))
    _reject_open_range(line)
    pieces = _TERM_SEPARATOR.split(line.removeprefix("TURN "))
    terms = [parse_term(piece) for piece in pieces[::2]]
    connectors = pieces[1::2]

    if len(terms) > 2 and "OR" not in connectors:
        raise DateError(f"expected a valid day or a range with 2 bounds, got {len(terms)} components")
    if len(terms) > 2 and set(connectors) != {"OR"}:
        shared_era = _find_last_era(tokens, default=default_era)
        return _parse_alternative_ranges(line, unit=unit, default_era=shared_era)
    if connectors == ["/"]:
        dates = _parse_hijri_and_ce_terms(terms[0], terms[1], default_era=default_era)
        if dates:
            return dates

    terms = propagate_context(terms, unit=unit, default_era=default_era)
    _reject_ambiguous_terms(terms, has_century_token="CENTURY" in tokens)
    if len(terms) == 2:
        connector = "/" if tokens[0] == "TURN" else connectors[0]
        terms = resolve_term_pair(terms[0], terms[1], connector=connector)
    elif line.startswith("TURN"):
        raise DateError("the turn of a century requires both centuries, as in s. XIII/XIV")

    # A range such as "c. 1220-1230" already states its uncertainty, so CIRCA adds no margin.
    if len(terms) > 1 and "±" not in tokens and "OR" not in connectors:
        terms = [replace(term, margin=0) for term in terms]
    return _combine_terms(terms, connectors)


def _reject_open_range(line: str) -> None:
    """Raise `DateError` if a range has only one bound, as in "after 1342" or "1342-"."""
    if "AFTER" in line or "FROM" in line or line.endswith("-"):
        raise DateError("no upper bound; specify the latest year too")
    if "BEFORE" in line or line.startswith("- "):
        raise DateError("no lower bound; specify the earliest year too")


def _reject_ambiguous_terms(terms: list[Term], *, has_century_token: bool) -> None:
    """Raise `DateError` for "1342 or II", and for a day with a short year."""
    has_whole_century = any(term.is_century and not term.portion for term in terms)
    has_year = not all(term.is_century for term in terms)
    if has_whole_century and has_year and not has_century_token:
        raise DateError("an ordinal or Roman numeral next to a year is ambiguous; mark a century as in s. XIV")
    if terms[0].has_day and len(terms[0].number) <= 2:
        raise DateError(f"the year of a day must have at least 3 digits, got {terms[0].number}")


def _parse_alternative_ranges(line: str, *, unit: NumberUnit | None, default_era: str) -> DateRange:
    """Parse alternatives that are themselves ranges: "1736/7 or 1741/2"."""
    alternatives = [alternative.split() for alternative in line.split(" OR ")]
    return merge_ranges([_parse_range(tokens, unit=unit, default_era=default_era) for tokens in alternatives])


def _parse_hijri_and_ce_terms(first: Term, second: Term, *, default_era: str) -> DateRange | None:
    """Parse the terms around a slash as AH and CE ("686/1287", "7th/13th century"), or return None for a range."""
    are_plain_numbers = first.number.isdigit() and second.number.isdigit()
    if not are_plain_numbers or "BCE" in (first.era, second.era, default_era):
        return None
    are_centuries = second.is_century or (first.is_century and second.could_be_century)
    years_per_unit = 100 if are_centuries else 1
    offset_years = (int(second.number) - int(first.number)) * years_per_unit
    if offset_years < _MIN_CALENDAR_OFFSET_YEARS or len(second.number) > 4:
        return None

    hijri_range = compute_term_range(replace(first, era="AH", is_century=are_centuries))
    ce_range = compute_term_range(replace(second, era="CE", is_century=are_centuries))
    intersection = intersect_ranges(hijri_range, ce_range)
    has_conflicting_era = first.era == "CE" or second.era == "AH"
    if not intersection or has_conflicting_era or intersection.not_after > MAX_YEAR:
        raise DateError(
            f"{first.number}/{second.number} is parsed as AH/CE, but the two calendars disagree; "
            "for a range, use a dash"
        )
    return intersection


def _combine_terms(terms: list[Term], connectors: list[str]) -> DateRange:
    """Compute the range that resolved terms span."""
    term_ranges = [compute_term_range(term) for term in terms]
    if "OR" not in connectors and any(_are_reversed(start, end) for start, end in pairwise(term_ranges)):
        raise DateError("the bounds are reversed; the earlier date must come first")

    if connectors == ["-"]:
        # "1658 to 17th century" starts in 1658, although its second term starts earlier.
        dates = replace(term_ranges[0], not_after=term_ranges[-1].not_after)
    else:
        dates = merge_ranges(term_ranges)
    if dates.not_before < MIN_YEAR or dates.not_after > MAX_YEAR:
        raise DateError(f"{dates} is outside the supported range, {-MIN_YEAR} BCE to {MAX_YEAR} CE")
    return dates


def _are_reversed(start: DateRange, end: DateRange) -> bool:
    """Check whether `start` begins after `end` ends, or both begins and ends later than `end`."""
    if start.not_before > end.not_after:
        return True
    return start.not_before > end.not_before and start.not_after > end.not_after
