"""Select the TEI elements that date the writing of a manuscript or of a part, and extract their text."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from mdating.corpus.dates.eras import parse_calendar_name
from mdating.corpus.dates.text import collapse_whitespace, normalize_text

# The paths of a container and the tag of the dates in it, in order of preference. An empty tag selects the
# container's own attributes. Dates of bindings and provenance are in other containers.
_DATE_LOCATIONS = (
    ("history/origin", "origDate"),
    ("head", "origDate"),
    ("history/origin", ""),
    ("history/origin", "date"),
    ("history/p", "origDate"),
    ("history/summary", "origDate"),
    ("p", "origDate"),
)
_DATE_TAGS = ("origDate", "date")
# A date in a citation is that of a publication.
_CITATION_TAGS = ("bibl", "biblStruct", "listBibl")
# A date in these is that of a person, an institution or a work: "<persName>Hugh (d. <date>1250</date>)</persName>".
_ENTITY_TAGS = ("name", "persName", "orgName", "author", "title", "rs")
# The content of these elements is not part of a date's text.
_OMITTED_TAGS = ("note", "del", "sic", "precision", "certainty", *_CITATION_TAGS)

# Something that was made later than the main text, or by other means than writing. It matches normalized text.
_ACCESSORY = re.compile(
    r"""
    \b (?:
        addition\w* | added | add\. | later[ ]hands? | gloss\w* | marginalia | annotat\w+ | supplements? | replace\w+
      | (?:fly|end)-?lea(?:f|ves) | pastedowns? | binding | (?:re)?bound | repair\w* | restor\w+ | provenance
      | nachtrag\w* | zusatz\w* | erganz\w+ | einband | ajout\w* | reliure | aggiunt\w+ | legatura
      | viðb[oæ]t\w+ | tilføj\w+
    )
    (?!\w)
    """,
    re.VERBOSE,
)
# "with additions" qualifies the main date, where "additions" alone is the subject of a date.
_QUALIFIER = re.compile(r"\b(?:with|mit|avec|con|með|med)\b.*")
_LEADING_BRACKETS = re.compile(r"\s*\([^()\d]*\)")
_SENTENCE_END = re.compile(r";|\w{4}\.\s")


def find_date_elements(unit_element: Element) -> Iterator[list[Element]]:
    """Find the elements that may date the writing, without those that date additions or the binding.

    Args:
        unit_element: An `msDesc`, `msPart` or `msFrag` element.

    Yields:
        The elements at each location that can have a date, in order of preference. A list may be empty.
    """
    for container_path, tag in _DATE_LOCATIONS:
        elements = []
        for container in unit_element.iterfind(container_path):
            if tag:
                elements.extend(_select_main_dates(container, tag))
            else:  # The text of the container is prose.
                elements.append(Element(container.tag, container.attrib))
        yield elements


def get_nested_dates(element: Element) -> list[Element]:
    """Return the dates inside a date element that has no words of its own.

    Args:
        element: An element such as `origDate`.

    Returns:
        Its children if they are all dates, or else an empty list.
    """
    own_text = "".join([element.text or "", *(child.tail or "" for child in element)])
    if re.search(r"[\w<>]", own_text) or any(child.tag not in _DATE_TAGS for child in element):
        return []
    return list(element)


def get_date_text(element: Element) -> str:
    """Return the text of a date, in which each nested date is followed by its calendar.

    Args:
        element: An element such as `origDate`.

    Returns:
        The text on one line, without notes.

    Examples:
        >>> from xml.etree.ElementTree import fromstring
        >>> get_date_text(fromstring('<origDate>c. <date calendar="hijri">1288</date></origDate>'))
        'c. 1288 AH'
    """
    return collapse_whitespace("".join(_iterate_date_text(element)))


def _iterate_date_text(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if child.tag not in _OMITTED_TAGS:
            yield from _iterate_date_text(child)
        calendar_name = child.get("calendar")
        if calendar_name and child.tag in _DATE_TAGS:
            yield " " + (parse_calendar_name(calendar_name) or f"{calendar_name.lstrip('#')} calendar")
        yield child.tail or ""


def _select_main_dates(container: Element, tag: str) -> list[Element]:
    """Drop the dates that their own type or text, or else the prose beside them, assigns to an accessory."""
    candidates = [(element, prose) for element, prose in _find_dates(container, tag) if not _is_accessory(element)]
    main_dates = [element for element, prose in candidates if not _ACCESSORY.search(normalize_text(prose))]
    # Prose is weaker evidence, as in "Text and gloss were written in", so it never rules out every date.
    return main_dates or [element for element, _prose in candidates[:1]]


def _find_dates(parent: Element, tag: str) -> Iterator[tuple[Element, str]]:
    """Find the outermost elements with a tag, each with the clause before it and any brackets after it."""
    prose = parent.text or ""
    for child in parent:
        tail = child.tail or ""
        if child.tag == tag:
            brackets = _LEADING_BRACKETS.match(tail)
            remark = brackets[0] if brackets else ""
            yield child, _SENTENCE_END.split(prose)[-1] + _QUALIFIER.sub("", remark)
            prose = tail.removeprefix(remark)
            continue
        if child.tag not in (*_CITATION_TAGS, *_ENTITY_TAGS):
            yield from _find_dates(child, tag)
        prose += tail


def _is_accessory(element: Element) -> bool:
    """Check an element's type, and its text up to the first semicolon: "s. X; additions" dates the main text too."""
    subject = normalize_text(get_date_text(element)).partition(";")[0]
    subject = _QUALIFIER.sub("", subject)
    match = _ACCESSORY.search(subject)
    # In "s. X, additions s. XV", each subject has its own date.
    is_sole_subject = match is not None and not all(_has_number(text) for text in subject.split(match[0], 1))
    return is_sole_subject or _ACCESSORY.search(normalize_text(element.get("type", ""))) is not None


def _has_number(text: str) -> bool:
    return re.search(r"\d|\b[ivx]+e?\b", text) is not None
