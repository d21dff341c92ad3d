"""Load reign tables, and recognize regnal years in a date.

A *regnal year* counts from a ruler's accession: "24 Ed. III" is the 24th year of the reign of Edward III.
"""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from mdating.corpus.dates.roman_numerals import REGNAL_NUMERAL_PATTERN, parse_roman_numeral
from mdating.corpus.dates.tokenizer import split_words
from mdating.corpus.tables.reader import read_table_candidates
from mdating.errors import MdatingError

#: The name of the built-in table, and of a user's table in the directory of a catalogue.
REIGNS_FILE_NAME = "reigns.csv"

_HEADER = ["ruler", "first", "last"]
_YEAR = re.compile(r"[1-9]\d{0,3}")

# A name may be abbreviated to a prefix: "Ed." in "Ed. III". A name without a numeral needs a longer one: "Eliz."
_MIN_PREFIX_LENGTH = 2
_MIN_SINGLE_NAME_PREFIX_LENGTH = 4
# Other abbreviations, and Latin genitives.
_NAME_VARIANT_PATTERNS = {
    "charles": "chas|car|caroli",
    "edward": "edwd|ed[uw]ardi",
    "henry": "hy|henr|henrici",
    "james": "jas|jac|jacobi",
    "john": "joh|johannis",
    "richard": "ricardi",
    "william": "wm|gul|willelmi",
}

# The next five patterns are in `re.VERBOSE` syntax.
_TITLE = r"(?:king|queen|k|q|regis|reginae?)"
# "24", "xxiv", "24TH year of the reign of"
_REGNAL_YEAR = rf"""
    (?P<regnal_year> \d\d?(?:TH)? | {REGNAL_NUMERAL_PATTERN} )
    (?:[ ]regnal)? (?:[ ]year)? (?:[ ]of)? (?:[ ]the)? (?:[ ]reign[ ]of|[ ]regni)?
"""
# "temp", "reign of"
_WHOLE_REIGN = r"(?: temp | tempore | t | (?:reign|time)[ ]of )"
# What may separate the words of a name: "edward the 3TH", "edward son of king henry".
_NAME_SEPARATOR = rf"(?: [ ]the | [ ], | [ ]{_TITLE} )* [ ]"
_NOT_AFTER_SAINT = r"(?<!st[ ]) (?<!saint[ ])"

# The end of "Ed. I or II", in which the second ruler has only a numeral.
_CONNECTOR_BEFORE_NUMERAL = re.compile(rf"^(?P<connector> or| -| /) (?={REGNAL_NUMERAL_PATTERN}$)")


@dataclass(frozen=True)
class Reign:
    """A reign, under one of its ruler's names.

    Attributes:
        name: The name in full, such as "Edward III".
        first_year: The year CE in which regnal year 1 begins.
        last_year: The year CE in which the reign ends.
    """

    name: str
    first_year: int
    last_year: int

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """The pattern of a reference to this reign in the output of `split_words`.

        It has the groups `name` and, if a year is given, `regnal_year`. A name of one word must follow a year,
        a title or a phrase such as "temp.", because "John" alone is as likely to be a saint or a scholar.
        """
        words = [word for word in split_words(self.name).split() if word not in ("the", ",")]
        word_patterns = [_build_word_pattern(word, is_whole_name=len(words) == 1) for word in words]
        name_pattern = _NAME_SEPARATOR.join(word_patterns)
        prefix_pattern = rf"(?: {_REGNAL_YEAR} | {_WHOLE_REIGN} | {_TITLE} ) [ ] (?:{_TITLE}[ ])?"
        if len(words) > 1:
            prefix_pattern += f"| {_NOT_AFTER_SAINT}"
        return re.compile(rf"(?<!\S) (?:{prefix_pattern}) (?P<name>{name_pattern}) (?!\S)", re.VERBOSE)


@dataclass(frozen=True, eq=False)
class ReignTable:
    """The reigns that dates may refer to. A table is hashed by identity, so it is a cheap cache key.

    Attributes:
        reigns: The reigns, in the order in which their names are tried.
    """

    reigns: tuple[Reign, ...] = ()

    def mark_regnal_years(self, line: str) -> str:
        """Replace each reference to a reign with a token.

        Args:
            line: The output of `split_words`.

        Returns:
            The line with tokens of the form `<regnal year>R<first year>R<last year>`. Regnal year 0 denotes
            the whole reign.

        Examples:
            >>> load_english_reign_table().mark_regnal_years("3 may , 24 ed iii")
            '3 may , 24R1327R1377'
        """
        for reign in self.reigns:
            match = reign.pattern.search(line)
            while match:
                line = _replace_reference(line, match, reign)
                match = reign.pattern.search(line)
        return line


#: An empty table, which disables the parsing of regnal years.
EMPTY_REIGN_TABLE = ReignTable()


@cache
def load_english_reign_table() -> ReignTable:
    """Load the built-in table.

    Returns:
        The reigns of the monarchs of England and Britain since 1066.
    """
    return _build_table(_read_reigns(Path(__file__).with_name(REIGNS_FILE_NAME)))


def load_reign_table(path: Path) -> ReignTable:
    """Load a user's reign table, and add the built-in ones.

    Args:
        path: A table with the header `ruler,first,last`. An optional fourth column lists other names of the
            ruler, separated by `|`.

    Returns:
        The combined table. Where both have a name, the user's reign takes precedence.

    Raises:
        MdatingError: If the file cannot be read, lacks the header, or has an invalid row.
    """
    return _build_table([*_read_reigns(path), *load_english_reign_table().reigns])


def _build_table(reigns: list[Reign]) -> ReignTable:
    """Sort longer names first, so that "William and Mary" is tried before "Mary"."""
    sorted_reigns = sorted(reigns, key=lambda reign: len(reign.name.split()), reverse=True)
    return ReignTable(tuple(sorted_reigns))


def _read_reigns(path: Path) -> list[Reign]:
    for candidate in read_table_candidates(path):
        numbered_rows = [(number, row) for number, row in enumerate(candidate.rows, start=1) if any(row)]
        if not numbered_rows:
            continue
        _, header = numbered_rows[0]
        if [cell.lower() for cell in header[: len(_HEADER)]] != _HEADER:
            continue
        reigns = []
        for row_number, row in numbered_rows[1:]:
            reigns.extend(_parse_row(row, location=f"{path}, row {row_number}"))
        return reigns
    raise MdatingError(f'The reign table {path} must have the header "ruler,first,last".')


def _parse_row(row: list[str], *, location: str) -> list[Reign]:
    """Create one `Reign` for each name in a row."""
    padded_row = [*row, "", "", ""]
    ruler, first_year, last_year, other_names = padded_row[:4]
    names = [name for name in [ruler, *other_names.split("|")] if name.strip()]
    has_valid_names = bool(ruler) and all(name.strip()[0].isalpha() for name in names)
    has_years = _YEAR.fullmatch(first_year) and _YEAR.fullmatch(last_year)
    if not has_valid_names or not has_years or int(first_year) > int(last_year):
        raise MdatingError(
            f"{location}: expected a ruler's name, then the first and the last year CE of the reign, got {row!r}."
        )
    return [Reign(name, int(first_year), int(last_year)) for name in names]


def _build_word_pattern(word: str, *, is_whole_name: bool) -> str:
    """Build the pattern of one word of a name: a numeral in any notation, or a word and its abbreviations."""
    if re.fullmatch("[ivx]+", word):
        return f"(?:{word}|{parse_roman_numeral(word)}(?:TH)?)"
    if word == "and":
        return "(?:and|et|&)"

    if word.isdigit():
        min_length = len(word)
    elif is_whole_name:
        min_length = min(len(word), _MIN_SINGLE_NAME_PREFIX_LENGTH)
    else:
        min_length = min(len(word), _MIN_PREFIX_LENGTH)
    alternatives = [re.escape(word[:length]) for length in range(len(word), min_length - 1, -1)]
    if word in _NAME_VARIANT_PATTERNS:
        alternatives.append(_NAME_VARIANT_PATTERNS[word])
    return f"(?:{'|'.join(alternatives)})"


def _replace_reference(line: str, match: re.Match[str], reign: Reign) -> str:
    """Replace one match of `reign.pattern` with its token."""
    year_text = (match["regnal_year"] or "0").removesuffix("TH")
    regnal_year = int(year_text) if year_text.isdigit() else parse_roman_numeral(year_text)
    token = f"{regnal_year}R{reign.first_year}R{reign.last_year}"

    # Complete "ed i or ii" to "ed i or ed ii", so that the second ruler is found too.
    given_name = match["name"].split()[0]
    remainder = _CONNECTOR_BEFORE_NUMERAL.sub(rf"\g<connector> {given_name} ", line[match.end() :])
    return line[: match.start()] + token + remainder
