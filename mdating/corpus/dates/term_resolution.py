"""Propagate shared context between the terms of a date.

A *term* is one end of a range, or one of several alternatives. Its *unit* is either years or centuries.
Catalogues state shared information once. In "420-380 BC" the era applies to both terms, in "13-14th century" the
unit does, and in "1410-35" the second year inherits its leading digits from the first.
"""

from dataclasses import replace

from mdating.corpus.dates.terms import NumberUnit, Portion, Term
from mdating.errors import DateError

_FIRST_QUARTER = Portion(0, 25)
_LAST_QUARTER = Portion(75, 100)
_MONTH_NUMBERS = range(1, 13)
# An abbreviated year is completed only if the result is closer than this to the first year.
_MAX_ABBREVIATED_RANGE_YEARS = 100


def propagate_context(terms: list[Term], *, unit: NumberUnit | None, default_era: str) -> list[Term]:
    """Fill in the missing era, unit and century of each term from the other terms.

    Args:
        terms: The terms of one statement, in order.
        unit: Whether a bare number up to 21 is a "year" or a "century", or None if that is unknown.
        default_era: The era to use if no term names one.

    Returns:
        The terms, each with a number and an era.

    Raises:
        DateError: If the eras conflict, or if the century, the era or the unit of a term cannot be determined.
    """
    stated_eras = [term.era for term in terms if term.era]
    if "AH" in stated_eras and len(set(stated_eras)) > 1:
        raise DateError(f"the two calendars disagree: one range has the eras {' and '.join(stated_eras)}")
    if "BCE" in stated_eras and terms[-1].era is None:
        raise DateError("the last year may be BCE or CE; specify its era")

    century_term = next((term for term in terms if term.is_century), None)
    resolved_terms: list[Term] = []
    for index, term in enumerate(terms):
        # A small number that follows a year is an abbreviated year, even if there are centuries elsewhere.
        follows_year = index > 0 and not resolved_terms[0].is_century
        resolved_term = _resolve_number(term, century_term, unit=unit, follows_year=follows_year)
        # An era applies to the terms before it, as in "420-380 BC", or else to those after it: "AH 800-809".
        later_eras = [later_term.era for later_term in terms[index:] if later_term.era]
        candidate_eras = [resolved_term.era, *later_eras, *stated_eras]
        era = next(filter(None, candidate_eras), default_era)
        resolved_terms.append(replace(resolved_term, era=era))

    if not stated_eras:
        if century_term and any(len(term.number) <= 2 and not term.is_century for term in resolved_terms):
            raise DateError("a number of 1 or 2 digits next to a century is ambiguous; write both dates in full")
        if unit is None and all(term.could_be_century for term in resolved_terms):
            raise DateError(f"{terms[0].number} may be a year or a century; use a form such as 13th century or 13 CE")
    return resolved_terms


def resolve_term_pair(first: Term, second: Term, *, connector: str) -> list[Term]:
    """Interpret the turn of a century ("s. XIV/XV"), and an abbreviated second year ("1410-35").

    Args:
        first: The first term, after `propagate_context`.
        second: The second term, after `propagate_context`.
        connector: The token between them: "-", "/" or "OR".

    Returns:
        The two terms, completed where necessary; or only the first, if the second is its month ("1342-03").

    Raises:
        DateError: If a short number is ambiguous.
    """
    if first.is_century and second.is_century:
        if connector == "/" and _are_consecutive_centuries(first, second):
            return [replace(first, portion=_LAST_QUARTER), replace(second, portion=_FIRST_QUARTER)]
        return [first, second]

    is_first_year = first.number.isdigit() and not first.is_century
    is_second_year = second.number.isdigit() and not second.is_century
    are_years_of_one_era = is_first_year and is_second_year and first.era == second.era
    is_second_in_full = ".." in second.number or (are_years_of_one_era and len(second.number) == 4)
    if is_first_year and len(first.number) <= 2 and is_second_in_full:
        raise DateError(f"the number {first.number} is ambiguous: it may be a year, a month or a century")

    if not are_years_of_one_era or len(second.number) >= len(first.number):
        return [first, second]
    # Years BCE decrease, so "332-30 BC" is in full. Only "411/10 BC" and "411-0 BC" are abbreviated.
    if first.era == "BCE" and connector != "/" and len(second.number) > 1:
        return [first, second]
    return _expand_abbreviated_year(first, second, connector=connector)


def _resolve_number(term: Term, century_term: Term | None, *, unit: NumberUnit | None, follows_year: bool) -> Term:
    """Supply a missing century, and decide whether an ambiguous number counts centuries."""
    if not term.number:
        if not century_term:
            raise DateError('no century is specified for a portion such as "late" or "first half"')
        return replace(century_term, portion=term.portion)

    counts_centuries = century_term is not None or unit == "century"
    if term.number.endswith("ROMAN"):
        if not counts_centuries:
            raise DateError("a bare I, V, X or XX may be a placeholder; mark a century as in s. X")
        return replace(term, number=term.number.removesuffix("ROMAN"), is_century=True)
    if term.could_be_century and counts_centuries and not follows_year:
        return replace(term, is_century=True)
    return term


def _are_consecutive_centuries(first: Term, second: Term) -> bool:
    """Check whether both terms are whole centuries, and `second` directly follows `first`."""
    if first.portion or second.portion:
        return False
    century_increment = -1 if first.era == "BCE" else 1
    return int(second.number) == int(first.number) + century_increment


def _expand_abbreviated_year(first: Term, second: Term, *, connector: str) -> list[Term]:
    """Complete `second`, which has fewer digits than `first`, with the leading digits of `first`."""
    first_year = int(first.number)
    digit_count = len(second.number)
    leading_digits = first.number[:-digit_count]
    second_year = int(leading_digits + second.number)

    # If a term has a day, only the dual year of "19 Feb. 1228/9" is unambiguous.
    is_next_year = str(first_year + 1).endswith(second.number)
    if (first.has_day or second.has_day) and not is_next_year:
        raise DateError(f"{second.number} may end a range of days or of years; write both dates in full")

    if first.era != "BCE" and second_year < first_year:
        if digit_count == 2 and int(second.number) in _MONTH_NUMBERS and connector != "OR":
            return [replace(first, margin=0)]  # "1342-03" is a year and a month.
        if second_year + 10**digit_count == first_year + 1:
            second_year = first_year + 1  # "1399/00" carries into the next hundred.

    if abs(second_year - first_year) >= _MAX_ABBREVIATED_RANGE_YEARS:
        return [first, second]
    return [first, replace(second, number=str(second_year))]
