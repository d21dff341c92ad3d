"""Export of predicted dates as a TEI document, with one `msDesc` and `origDate` for each volume and each page."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from mdating import __version__
from mdating.corpus.calendars import DateRange, to_hijri_year
from mdating.inference.results import Dating
from mdating.inference.volumes.pooling import Volume
from mdating.ops.distributions import INTERVAL_LEVEL
from mdating.report.predictions.annotations import UserAnnotation
from mdating.report.predictions.statements import format_bounds

_TEI_NAMESPACE = "http://www.tei-c.org/ns/1.0"

# The `xml:id` of each party that is responsible for dates.
_MODEL_ID = "model"
_USER_ID = "scholar"

_INVALID_XML_CHARACTER_PATTERN = re.compile(r"[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_REPLACEMENT_CHARACTER = "\ufffd"

# The part of a version that TEI's `application/@version` accepts: up to four numbers.
_TEI_VERSION_PATTERN = re.compile(r"\d+(\.\d+){0,3}")


def build_tei_document(
    datings: Sequence[Dating],
    volumes: Sequence[Volume],
    *,
    model_name: str,
    hijri: bool = False,
    annotations: Sequence[UserAnnotation] = (),
) -> str:
    """Build a TEI document that lists the volumes, and then the pages.

    Args:
        datings: The prediction for each page or region.
        volumes: The pooled volumes, if any. Each unit of a composite volume becomes an `msPart`.
        model_name: The name of the model that made the predictions.
        hijri: Whether to add the Hijri year to the text of each date.
        annotations: One annotation for each of `datings`, or an empty sequence.

    Returns:
        The text of the XML file, to be encoded as UTF-8.
    """
    annotations = annotations or [UserAnnotation()] * len(datings)
    root = Element("TEI", xmlns=_TEI_NAMESPACE)
    has_user_content = any(annotation.has_date_or_note for annotation in annotations)
    _add_header(root, model_name=model_name, credit_user=has_user_content)

    text_element = _add_element(root, "text")
    body = _add_element(text_element, "body")
    # TEI allows an empty `p`, but no empty `body` or `listBibl`.
    bibliography = _add_element(body, "listBibl" if datings or volumes else "p")
    for volume in volumes:
        _add_volume(bibliography, volume, model_name=model_name, hijri=hijri)
    for dating, annotation in zip(datings, annotations, strict=True):
        description = _add_element(bibliography, "msDesc", type="page")
        _add_identifier(description, dating)
        origin = _add_origin(description, dating, model_name=model_name, hijri=hijri)
        _add_annotation(origin, annotation)

    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _add_header(root: Element, *, model_name: str, credit_user: bool) -> None:
    header = _add_element(root, "teiHeader")
    file_description = _add_element(header, "fileDesc")
    title_statement = _add_element(file_description, "titleStmt")
    _add_element(title_statement, "title", text="Dates estimated from handwriting")
    model_role = f"Dates, each with its {INTERVAL_LEVEL:.0%} interval, estimated by the mdating model"
    _add_responsibility(title_statement, xml_id=_MODEL_ID, role=model_role, name=model_name)
    if credit_user:
        user_role = "Dates and notes given beside the model's"
        _add_responsibility(title_statement, xml_id=_USER_ID, role=user_role, name="The user of the workbench")
    publication_statement = _add_element(file_description, "publicationStmt")
    _add_element(publication_statement, "p", text="Unpublished.")
    source_description = _add_element(file_description, "sourceDesc")
    _add_element(source_description, "p", text="Images of the pages that are listed below.")

    version_match = _TEI_VERSION_PATTERN.match(__version__)
    version = version_match[0] if version_match else "0"
    encoding_description = _add_element(header, "encodingDesc")
    application_info = _add_element(encoding_description, "appInfo")
    application = _add_element(application_info, "application", ident="mdating", version=version)
    _add_element(application, "label", text="mdating")


def _add_responsibility(title_statement: Element, *, xml_id: str, role: str, name: str) -> None:
    statement = _add_element(title_statement, "respStmt")
    statement.set("xml:id", xml_id)
    _add_element(statement, "resp", text=role)
    _add_element(statement, "name", text=name)


def _add_volume(bibliography: Element, volume: Volume, *, model_name: str, hijri: bool) -> None:
    description = _add_element(bibliography, "msDesc", type="manuscript")
    _add_identifier(description, volume.date)
    _add_origin(description, volume.date, model_name=model_name, hijri=hijri)
    if len(volume.units) < 2:
        return
    for unit in volume.units:
        part = _add_element(description, "msPart", n=str(unit.number))
        identifier = _add_identifier(part, unit.date)
        _add_alternative_identifier(identifier, unit.extent, identifier_type="pages")
        _add_origin(part, unit.date, model_name=model_name, hijri=hijri)


def _add_identifier(description: Element, dating: Dating) -> Element:
    identifier = _add_element(description, "msIdentifier")
    _add_element(identifier, "repository")  # TEI requires this element, but the holding library is unknown.
    _add_element(identifier, "idno", text=dating.file, type="file")
    if dating.page is not None:
        _add_alternative_identifier(identifier, str(dating.page), identifier_type="page")
    if dating.region:
        _add_alternative_identifier(identifier, dating.region, identifier_type="region")
    return identifier


def _add_alternative_identifier(identifier: Element, value: str, *, identifier_type: str) -> None:
    # Older TEI schemas allow only one `idno` directly inside `msIdentifier`.
    alternative = _add_element(identifier, "altIdentifier")
    _add_element(alternative, "idno", text=value, type=identifier_type)


def _add_origin(description: Element, dating: Dating, *, model_name: str, hijri: bool) -> Element:
    """Add `history/origin` with the predicted date, if there is one, and the status. Return the `origin`."""
    history = _add_element(description, "history")
    origin = _add_element(history, "origin")
    if dating.earliest and dating.latest:
        interval = DateRange(dating.earliest, dating.latest)
        if dating.year and not dating.parts:
            text = _format_year_text(dating.year, hijri=hijri)
            text += f" ({INTERVAL_LEVEL:.0%} interval {interval}, by the mdating model {model_name})"
        else:
            text = f"{interval} (the {INTERVAL_LEVEL:.0%} intervals of all parts, by the mdating model {model_name})"
        attributes = _make_range_attributes(interval) | {"evidence": "conjecture", "resp": f"#{_MODEL_ID}"}
        if dating.status != "ok":
            attributes["cert"] = "low"
        date = _add_element(origin, "origDate", text=text, **attributes)
        _add_element(date, "precision", match="@notBefore | @notAfter", confidence=str(INTERVAL_LEVEL))
    _add_element(origin, "note", text=dating.note, type="status", subtype=dating.status)
    bounds_text = format_bounds(dating)
    if bounds_text:
        _add_element(origin, "note", text=f"The model was given a date {bounds_text}.", type="bounds")
    return origin


def _add_annotation(origin: Element, annotation: UserAnnotation) -> None:
    if annotation.date_text:
        attributes = _make_range_attributes(annotation.date_range) if annotation.date_range else {}
        _add_element(origin, "origDate", text=annotation.date_text, **attributes, resp=f"#{_USER_ID}")
    if annotation.note:
        _add_element(origin, "note", text=annotation.note, resp=f"#{_USER_ID}")


def _add_element(parent: Element, tag: str, *, text: str = "", **attributes: str) -> Element:
    """Append a child element. Characters that XML forbids in `text` are replaced."""
    element = SubElement(parent, tag, attributes)
    element.text = _INVALID_XML_CHARACTER_PATTERN.sub(_REPLACEMENT_CHARACTER, text)
    return element


def _format_year_text(year: int, *, hijri: bool) -> str:
    text = f"c. {DateRange(year, year)}"
    hijri_year = to_hijri_year(year) if hijri else None
    if hijri_year:
        return f"{text} / {hijri_year} AH"
    return text


def _make_range_attributes(date_range: DateRange) -> dict[str, str]:
    return {"notBefore": _format_xsd_year(date_range.not_before), "notAfter": _format_xsd_year(date_range.not_after)}


def _format_xsd_year(year: int) -> str:
    """Format a calendar year as a `gYear` of XML Schema 1.0, which also has no year 0.

    Examples:
        >>> _format_xsd_year(950), _format_xsd_year(-1)
        ('0950', '-0001')
    """
    sign = "-" if year < 0 else ""
    return f"{sign}{abs(year):04}"
