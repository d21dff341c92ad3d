"""Formatting of the citation of a prediction, with the model's version and the known bounds."""

from mdating.inference.model import Model
from mdating.inference.remarks import RemarkKind
from mdating.inference.results import Dating
from mdating.report.formatting import format_year_range

_MODEL_VERSION_LENGTH = 12  # In hexadecimal digits.

_FAILURE_REASON_BY_STATUS = {
    "no_text": "no writing was found",
    "unreadable": "it could not be read",
}


def format_model_version(model_checksum: str) -> str:
    """Abbreviate the checksum that identifies a model in exports and citations.

    Args:
        model_checksum: The SHA-256 of the model's file, in hexadecimal.

    Returns:
        Its first 12 digits.
    """
    return model_checksum[:_MODEL_VERSION_LENGTH]


def format_bounds(dating: Dating) -> str:
    """Describe the known bounds that were applied to a date.

    Args:
        dating: The prediction.

    Returns:
        A phrase such as "not before 1300 and not after 1500", or an empty string if no bound was applied.
    """
    earliest, latest = dating.bounds
    phrases = []
    if earliest is not None:
        phrases.append(f"not before {format_year_range(earliest)}")
    if latest is not None:
        phrases.append(f"not after {format_year_range(latest)}")
    return " and ".join(phrases)


def format_citation(name: str, dating: Dating, *, model: Model, model_checksum: str, version: str) -> str:
    """Format a citable sentence that states a prediction and identifies the software and model that made it.

    Args:
        name: The name of the page or region.
        dating: Its prediction.
        model: The model that made the prediction.
        model_checksum: The SHA-256 of the model's file, in hexadecimal.
        version: The version of mdating that made the prediction.

    Returns:
        One sentence with the date, its interval, its bounds and its remarks, or with the reason why there is no date.
    """
    card = model.card
    attribution = f"mdating {version} with the model “{card.name}” (version {format_model_version(model_checksum)})"
    if card.is_generated:
        attribution += f", trained on a {card.data_label}"
    if dating.status in _FAILURE_REASON_BY_STATUS:
        return f"{name} could not be dated by {attribution}: {_FAILURE_REASON_BY_STATUS[dating.status]}."

    bounds = format_bounds(dating)
    condition = f", given a date {bounds}" if bounds else ""
    clauses = _format_remark_clauses(dating)
    if dating.parts:
        return f"{name} is given no single date by {attribution}{condition}: {clauses}."
    if dating.status == "unfamiliar":
        return f"{name} could not be dated by {attribution}: {clauses or 'its writing is unfamiliar'}."

    year = format_year_range(dating.year, hijri=model.shows_hijri_years)
    interval = format_year_range(dating.earliest, dating.latest, hijri=model.shows_hijri_years)
    sentence = (
        f"{name} is dated from its handwriting to c. {year} (80% interval {interval}{condition}) by {attribution}"
    )
    if clauses:
        sentence += f"; {clauses}"
    return f"{sentence}."


def _format_remark_clauses(dating: Dating) -> str:
    """Join the remarks as `Dating.note` does, but with a subject in the one that lacks it."""
    return "; ".join(
        f"it is {remark.text}" if remark.kind == RemarkKind.NOVEL_WRITING else remark.text for remark in dating.remarks
    )
