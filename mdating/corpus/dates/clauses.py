"""Split the text of a date into clauses, and drop the labels, remarks and citations among them.

A *clause* is the text between two punctuation marks. A *part* is a sequence of clauses that dates one part of a
manuscript, or that gives one scholar's opinion. For example, "ff. 1-20: s. XII; ff. 21-40: s. XIII (Ker 1964)"
has five clauses. Two are labels and one is a citation, which leaves the parts "s. XII" and "s. XIII".

A *label* precedes a colon, and a *remark* is a clause that contains no date.

Upper-case names such as `CIRCA` are tokens, which `mdating.corpus.dates.tokenizer` defines.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

from mdating.corpus.dates.remarks import CITATION_REMARK, is_known_remark, resembles_portion
from mdating.corpus.dates.text import is_undated
from mdating.errors import DateError

#: A function from the text of a date to its tokens.
type Tokenizer = Callable[[str], list[str]]

_MAX_CLAUSE_COUNT = 24

# A clause that contains one of these tokens could change the date, so it is never dropped as a remark.
_NON_DEFAULT_ERA_TOKENS = frozenset({"CALENDAR", "AH", "BCE"})
_QUALIFIER_TOKENS = frozenset({"AFTER", "BEFORE", "CIRCA", "CAVEAT", "reign", "±"})
# A clause that starts with one of these tokens continues the previous part: "after 1410; before 1435".
_CONTINUATION_TOKENS = frozenset({"-", "/", "OR", "AFTER", "BEFORE"})

# Patterns for the original text

# Introduces the source of a date: "1342, according to the colophon".
_SOURCE_PHRASE = r"""
    (?:
        d['’]apr[eè]s | selon
      | according[ ]to | acc\.[ ]to | based[ ]on | (?:from|in|see)[ ](?:the[ ])?colophon | cf\. | see
      | laut | lt\.
      | seg[uú]n | secondo[ ](?:il|la|l['’])
    )
    (?!\w)
"""
# Introduces the date of later additions: "s. XII with additions of s. XIV".
_ADDITIONS_PHRASE = r"""
    (?:with[ ])?
    (?: additions? | added | add\. | nachtrag | nachträge | ajouts? )
    (?: [ ](?:of|from|in)\b )?
"""
# Restricts a date to some of the leaves: "13th century (in part, 1262)".
_PARTIAL_PHRASE = re.compile(
    r"""
    \b (?:
        in[ ]parte? (?! [ ][\dIVX]{1,2}\b )    # Not "in part II".
      | partly | partially | en[ ]partie | teilweise | að[ ]hluta | delvist?
    ) \b
    """,
    re.IGNORECASE | re.VERBOSE,
)
_BRACKETS = re.compile(r"[(\[] (?P<content>[^()\[\]]*) [)\]]", re.VERBOSE)
# The first word or sign of a clause that starts with a connector.
_LEADING_CONNECTOR = re.compile(r"^[ ,]* (?: [^\W\d]+ | \S )", re.VERBOSE)
_LEADING_SOURCE_PHRASE = re.compile(rf"^[ ]? {_SOURCE_PHRASE}", re.IGNORECASE | re.VERBOSE)

# The delimiters of clauses, in `re.VERBOSE` syntax.
_SEMICOLON = r"[;\N{ARABIC SEMICOLON}]"
_PLUS_SIGN = r"[ ]\+[ ] (?!/?-)"  # "s. XII + s. XIV", but not the margin of "1350 + - 10".
_COMMA = r"[,\N{ARABIC COMMA}] (?=[ ])"  # Not the thousands separator of "1,342".
_COLON = r"(?<!\d): | :(?!\d)"  # Not the colon of "12:30".
# A bracket that follows a digit and encloses one or two digits or placeholders is part of a year: "13[42]", "134(.)".
_OPENING_BRACKET = r"(?<!\d) [(\[] | [(\[] (?! [\d.\-_? …]{1,2} [)\]] )"
# A closing bracket is a delimiter only before a word or a separate number.
_CLOSING_BRACKET_BEFORE_TEXT = r"[)\]] (?= [ ]?[-–,;.]?[ ]?[^\W\d] | \W*[ ]\d )"
_SPACE_BEFORE_SOURCE_PHRASE = rf"[ ] (?={_SOURCE_PHRASE})"
_DELIMITER_PATTERNS = (
    _SEMICOLON,
    _PLUS_SIGN,
    rf"\b {_ADDITIONS_PHRASE}",
    _COMMA,
    _COLON,
    _OPENING_BRACKET,
    _CLOSING_BRACKET_BEFORE_TEXT,
    _SPACE_BEFORE_SOURCE_PHRASE,
)
# The group makes `re.split` return the delimiters too.
_CLAUSE_DELIMITER = re.compile(rf"(?P<delimiter> {' | '.join(_DELIMITER_PATTERNS)} )", re.IGNORECASE | re.VERBOSE)
# A delimiter that starts a new part. A comma or a bracket does not.
_PART_DELIMITER = re.compile(rf"[;\N{{ARABIC SEMICOLON}}+] | {_ADDITIONS_PHRASE}", re.IGNORECASE | re.VERBOSE)
# A clause must contain something other than spaces, brackets, full stops and question marks.
_CONTENT_CHARACTER = re.compile(r"[^\s.?\N{ARABIC QUESTION MARK}()\[\]]")
_CLOSING_BRACKET = re.compile(r"[)\]]")

# A reference to a location in the manuscript: "ff. 1-20v", "p. 12", "part II", "vol. A".
_FOLIO_NUMBER = r"\d+ [ ]? [rvab]{0,2} \b"
_LOCATION_REFERENCE = re.compile(
    rf"""
    \b (?i: ff? | foll?s? | folios? | bl | pp? | pages? | nos? | nr | mm? | parts? | partie | teil | vols? | units? )
    \.? [ ]?
    (?:
        {_FOLIO_NUMBER} (?: [ ]?[-–][ ]? {_FOLIO_NUMBER} )?
      | (?<=[ .]) (?: [IVX]+ | [A-F] ) \b
    )
    """,
    re.VERBOSE,
)
# The label of a part, before its colon: "II", "B", "2".
_PART_NUMBER = re.compile(r"\W* (?: [IVX]{1,4} | [A-F] | \d ) \W*", re.VERBOSE)
# A citation, whose year is that of a publication: "(Micha 1958)", "; Ker, 1964".
_CITATION = re.compile(
    r"""
    (?P<delimiter> [,;(\[] [ ]? )
    (?: [A-Z][^\W\d]* [ .&]+ (?:and[ ]|et[ ])? ){0,4}        # Initials and other authors.
    (?P<surname> [A-Z][^\W\d]{2,} )
    ,?[ ] (?: 18[5-9] | 19\d | 20\d ) \d [a-z]? \b           # 1850 to 2099, as in "1964a".
    (?![-–/])                                                # Not the start of a range.
    """,
    re.VERBOSE,
)
# The initial of a name: "F." or "G". Without a full stop, I, V and X are Roman numerals.
_INITIAL = re.compile(r"\b (?: [A-Z]\. | [A-HJ-UWYZ]\b )", re.VERBOSE)

# Patterns for lines of tokens

_YEAR_OR_CENTURY = re.compile(
    r"""
      (?<![\d:]) \d{3}                        # "1342", but not the end of the portion "75:100".
    | \d (?: TH | ROMAN | [ ]CENTURY )        # "14TH", "14ROMAN", "14 CENTURY"
    | CENTURY[ ]\d
    """,
    re.VERBOSE,
)
# "1100", "CIRCA 1100", "DAY 1100", "1100 - 1110"
_YEARS_WITHOUT_ERA = re.compile(
    r"(?: (?: CIRCA | DAY | FROM | OR | [-/] | \d{1,4} | \d+\.\.\d+ ) (?:[ ]|$) )+", re.VERBOSE
)


@dataclass(frozen=True)
class Clause:
    """The text between two delimiters. `str(clause)` returns it with its delimiter.

    Attributes:
        delimiter: The punctuation that precedes the text.
        text: The original text, without normalization.
        has_siblings: Whether the date has other clauses, including dropped ones.
    """

    delimiter: str
    text: str
    has_siblings: bool = False

    def __str__(self) -> str:
        return self.delimiter + self.text

    @property
    def is_bracketed(self) -> bool:
        """Whether the clause directly follows an opening bracket."""
        return self.delimiter.endswith(("(", "["))


def split_into_parts(text: str, tokenize: Tokenizer, *, is_era_known: bool) -> list[list[Clause]]:
    """Split a date into the clauses of each part or opinion.

    Args:
        text: The original text of a date.
        tokenize: The tokenizer, which determines whether a clause contains a date.
        is_era_known: Whether the calendar is stated outside `text`, so that no remark needs to name it.

    Returns:
        The clauses of each part, without labels, remarks and citations. If none remains, the whole text
        is returned as one clause, so that parsing it reports the cause.

    Raises:
        DateError: If there are too many clauses, or if a remark may name a calendar or a portion of a century.
    """
    clauses = _split_into_clauses(_separate_partial_dates(_replace_citations(text, tokenize)))
    parts: list[list[Clause]] = []
    previous_remark: Clause | None = None  # The previous clause, if it was dropped.
    for clause, next_clause in pairwise([*clauses, Clause("", "")]):
        is_label = ":" in next_clause.delimiter
        if previous_remark and _is_in_same_brackets(previous_remark, clause):
            clause = replace(clause, delimiter=" (")
            previous_remark = None

        if _should_drop_clause(clause, tokenize, is_label=is_label, follows_date=bool(parts)):
            if parts and not is_label:
                _check_remark(clause, parts=parts, tokenize=tokenize, is_era_known=is_era_known)
            previous_remark = clause
            continue

        if parts and _is_alternative_after_restatement(clause, parts[-1], tokenize):
            clause = replace(clause, delimiter=";", text=_LEADING_CONNECTOR.sub("", clause.text))
        starts_part = _starts_new_part(clause, tokenize, follows_remark=previous_remark is not None)
        if starts_part or not parts:
            parts.append([])
        # The delimiter is tokenized with the text, so "+" and phrases such as "with additions" are removed.
        punctuation = re.sub(r"[\w+]", " ", clause.delimiter)
        parts[-1].append(replace(clause, delimiter=punctuation))
        previous_remark = None

    if not parts:
        return [[Clause("", text)]]
    return parts


def _separate_partial_dates(text: str) -> str:
    """Turn "(in part, 1262)" into a part of its own, since it does not restate the date before it."""

    def replace_brackets(match: re.Match[str]) -> str:
        content, phrase_count = _PARTIAL_PHRASE.subn(" ", match["content"])
        return f"; {content.strip(' ,')};" if phrase_count else match[0]

    return _PARTIAL_PHRASE.sub(";", _BRACKETS.sub(replace_brackets, text))


def _replace_citations(text: str, tokenize: Tokenizer) -> str:
    """Replace "(Micha 1958)" with a remark, but not "(March 1958)"."""

    def replace_citation(match: re.Match[str]) -> str:
        if _contains_unknown_word(tokenize(match["surname"])):
            return match["delimiter"] + CITATION_REMARK
        return match[0]

    return _CITATION.sub(replace_citation, text)


def _split_into_clauses(text: str) -> list[Clause]:
    """Split at every delimiter. A piece that is only punctuation joins the next clause's delimiter."""
    pieces = ["", *_CLAUSE_DELIMITER.split(text)]
    clauses: list[Clause] = []
    pending_delimiter = ""
    for delimiter, clause_text in zip(pieces[::2], pieces[1::2], strict=True):
        if _CONTENT_CHARACTER.search(clause_text):
            clauses.append(Clause(pending_delimiter + delimiter, clause_text, has_siblings=True))
            pending_delimiter = ""
        else:
            pending_delimiter += delimiter + clause_text
    if len(clauses) > _MAX_CLAUSE_COUNT:
        raise DateError(f"it must have at most {_MAX_CLAUSE_COUNT} clauses, got {len(clauses)}")
    if len(clauses) < 2:
        return [Clause("", text)]
    return clauses


def _is_in_same_brackets(previous_clause: Clause, clause: Clause) -> bool:
    """Check whether the bracket that opened `previous_clause` is still open, as in "(colophon, 1342)"."""
    return previous_clause.is_bracketed and not _CLOSING_BRACKET.search(previous_clause.text + clause.delimiter)


def _should_drop_clause(clause: Clause, tokenize: Tokenizer, *, is_label: bool, follows_date: bool) -> bool:
    """Check whether a clause is the number of a part or a remark."""
    if is_label and _PART_NUMBER.fullmatch(clause.text):
        return True
    if not follows_date and is_undated(clause.text):
        return True
    # Arbitrary text before the first date is kept, and is then rejected as unrecognized.
    may_be_remark = follows_date or is_label or _LOCATION_REFERENCE.fullmatch(clause.text.strip()) is not None
    return may_be_remark and _is_remark(clause.text, tokenize)


def _is_alternative_after_restatement(clause: Clause, part: list[Clause], tokenize: Tokenizer) -> bool:
    """Check for the last clause of "s. XII (after 1180) or s. XIII", whose connector is outside the brackets."""
    if len(part) < 2 or not part[-1].is_bracketed or not _CLOSING_BRACKET.search(clause.delimiter):
        return False
    has_restatement = _YEAR_OR_CENTURY.search(" ".join(tokenize(part[-1].text))) is not None
    return has_restatement and tokenize(clause.text)[:1] in (["OR"], ["-"])


def _starts_new_part(clause: Clause, tokenize: Tokenizer, *, follows_remark: bool) -> bool:
    """Check whether a clause follows a part delimiter or a remark, and does not continue the previous date."""
    tokens = tokenize(clause.text)
    if tokens and tokens[0] in _CONTINUATION_TOKENS:
        return False
    return follows_remark or _PART_DELIMITER.search(clause.delimiter) is not None


def _is_remark(text: str, tokenize: Tokenizer) -> bool:
    """Check whether a clause contains no date, and nothing that could change a date."""
    remainder = _LEADING_SOURCE_PHRASE.sub("", text)
    remainder = _LOCATION_REFERENCE.sub("", remainder)
    # Initials can be mistaken for tokens ("C." for CIRCA), but they can also spell an era ("A.H.").
    tokens = tokenize(remainder)
    tokens_without_initials = tokenize(_INITIAL.sub("", remainder))

    if _NON_DEFAULT_ERA_TOKENS.intersection(tokens) or _QUALIFIER_TOKENS.intersection(tokens_without_initials):
        return False
    if tokens[:1] == ["OR"] and tokens_without_initials[:1] == ["OR"]:
        return False
    if _YEAR_OR_CENTURY.search(" ".join(tokens_without_initials)):
        return False
    if tokens_without_initials:
        return _contains_unknown_word(tokens)

    # Only stop words are left. The clause is a remark if it had a source, a location or a person's initials.
    if remainder != text:
        return True
    initials_are_date_tokens = set(tokens) <= {"CE", "CIRCA"}
    return _INITIAL.search(remainder) is not None and not initials_are_date_tokens


def _check_remark(remark: Clause, *, parts: list[list[Clause]], tokenize: Tokenizer, is_era_known: bool) -> None:
    """Raise `DateError` if a remark may change the date before it: "1100 (Burmese)", "14th century, fist half"."""
    text = remark.text.strip(" .?)]")
    date_clause = parts[-1][-1]
    date_line = " ".join(tokenize(date_clause.text))
    if not _YEARS_WITHOUT_ERA.fullmatch(date_line):
        if "CENTURY" in date_line and resembles_portion(text):
            raise DateError(f'unrecognized text "{text}"; it may be a portion of the century, such as "first half"')
        return
    if is_era_known or is_known_remark(_LOCATION_REFERENCE.sub("", text)):
        return
    # In a list of opinions that starts with a century, a name is a scholar's: "s. XIII ex.; 1290 (Collet)".
    if len(parts) > 1 and text.istitle() and any("CENTURY" in tokenize(clause.text) for clause in parts[0]):
        return
    # After a year from 1200, "N.S." is the New Style, which the vocabulary reads as CE.
    if "CE" not in tokenize(f"{date_clause.text} {text}"):
        raise DateError(f'"{text}" may be an unknown calendar; add CE, BCE or AH to the year')


def _contains_unknown_word(tokens: list[str]) -> bool:
    """Check for a word outside the vocabulary, which the tokenizer leaves in lower case."""
    return any(token.isalpha() and not token.isupper() for token in tokens)
