"""Serialization of results to JSON values, for the workbench database and the resume journal.

A record is stored as `{tag: {key: value}}`. The tags and keys come from `_SCHEMAS`, and not from the names of classes
and attributes, so that a rename cannot break users' files.
"""

import base64
import io
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mdating.inference.explanation import Explanation, OutlierPart
from mdating.inference.remarks import Remark, RemarkKind
from mdating.inference.results import DateDistribution, Dating, ReferencePage
from mdating.ink.page_transform import Box, PageTransform

_ARRAY_TAG = "array"
_DICT_TAG = "dict"
_FASTEST_COMPRESSION_LEVEL = 1

# mdating 0.1 stored the text of a note, and no remarks. These are the texts that it wrote, so they must never change.
_LEGACY_NOTE_SEPARATOR = "; "
_LEGACY_FOREIGN_SCRIPT_PATTERN = re.compile(r"it seems to be (?P<script>.+), which the model cannot date")
_LEGACY_REMARK_KINDS = {
    "unlike the writing that the model learned from": RemarkKind.NOVEL_WRITING,
    "there is too little writing to go by": RemarkKind.TOO_FEW_LETTERS,
    "the page may be earlier than the model can tell": RemarkKind.MAY_BE_EARLIER,
    "the page may be later than the model can tell": RemarkKind.MAY_BE_LATER,
    "the model learned from this page, so its date is no test of it": RemarkKind.TRAINING_PAGE,
    "the writing points outside the years allowed": RemarkKind.OUTSIDE_BOUNDS,
}


class _Schema(NamedTuple):
    """The stored form of one class. The tag and the keys are in users' files, and must never change."""

    tag: str
    record_type: type
    attribute_by_key: Mapping[str, str]
    #: Builds a record from its attributes as keyword arguments, where the constructor cannot take them as stored.
    factory: Callable[..., Any] | None = None


def _build_remark(*, kind: str, detail: str) -> Remark:
    return Remark(RemarkKind(kind), detail)


def _build_dating(*, note: str = "", remarks: tuple[Remark, ...] | None = None, **attributes: Any) -> Dating:
    if remarks is None:
        remarks = _migrate_legacy_note(note)
    return Dating(remarks=remarks, **attributes)


def _build_explanation(*, parts: Sequence[tuple[Box, float]], **attributes: Any) -> Explanation:
    return Explanation(parts=tuple(OutlierPart(*part) for part in parts), **attributes)


def _migrate_legacy_note(note: str) -> tuple[Remark, ...]:
    """Recover the remarks of a record that mdating 0.1 stored."""
    return tuple(_migrate_legacy_remark(text) for text in note.split(_LEGACY_NOTE_SEPARATOR) if text)


def _migrate_legacy_remark(text: str) -> Remark:
    if text in _LEGACY_REMARK_KINDS:
        return Remark(_LEGACY_REMARK_KINDS[text])
    match = _LEGACY_FOREIGN_SCRIPT_PATTERN.fullmatch(text)
    if match:
        return Remark(RemarkKind.FOREIGN_SCRIPT, match["script"])
    return Remark.from_message(text)


_SCHEMAS = (
    _Schema("Distribution", DateDistribution, {"edges": "edges", "probabilities": "probabilities"}),
    _Schema(
        "Reference",
        ReferencePage,
        {
            "manuscript": "manuscript",
            "file": "file",
            "page": "page",
            "not_before": "not_before",
            "not_after": "not_after",
            "digest": "pixel_hash",
            "shelfmark": "shelfmark",
            "holder": "holder",
            "link": "link",
        },
    ),
    _Schema("Remark", Remark, {"kind": "kind", "detail": "detail"}, factory=_build_remark),
    _Schema(
        "Dating",
        Dating,
        {
            "file": "file",
            "page": "page",
            "status": "status",
            "year": "year",
            "earliest": "earliest",
            "latest": "latest",
            "note": "note",
            "distribution": "distribution",
            "nearest": "nearest",
            "rotation": "rotation",
            "mirrored": "mirrored",
            "region": "region",
            "box": "box",
            "hand": "writer_embedding",
            "remarks": "remarks",
            "bounds": "bounds",
            "parts": "parts",
        },
        factory=_build_dating,
    ),
    _Schema(
        "Pose",
        PageTransform,
        {
            "rotation": "rotation",
            "mirrored": "mirrored",
            "tilt": "tilt",
            "keystone": "keystone",
            "aspect": "aspect_ratio",
        },
    ),
    _Schema(
        "Evidence",
        Explanation,
        {"ink": "ink", "box": "box", "parts": "parts", "pose": "transform"},
        factory=_build_explanation,
    ),
)
_SCHEMA_BY_TAG = {schema.tag: schema for schema in _SCHEMAS}
_SCHEMA_BY_TYPE = {schema.record_type: schema for schema in _SCHEMAS}


def serialize_result(value: Any) -> Any:
    """Convert a result to values that `json.dumps` accepts.

    Args:
        value: A `Dating`, an `Explanation`, one of their attributes, or a tuple, list or dict of such values.

    Returns:
        Nested dicts, lists and scalars. Arrays become Base64 text of a compressed `.npy` file.
    """
    if type(value) in _SCHEMA_BY_TYPE:
        schema = _SCHEMA_BY_TYPE[type(value)]
        fields = {key: serialize_result(getattr(value, name)) for key, name in schema.attribute_by_key.items()}
        return {schema.tag: fields}
    if isinstance(value, np.ndarray):
        return {_ARRAY_TAG: _encode_array(value)}
    if isinstance(value, dict):
        return {_DICT_TAG: serialize_result(list(value.items()))}
    if isinstance(value, tuple | list):
        return [serialize_result(item) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    return value


def deserialize_result(value: Any) -> Any:
    """Rebuild a result from the output of `serialize_result`, of this or any earlier version.

    Args:
        value: Parsed JSON.

    Returns:
        The result, with every list converted to a tuple.

    Raises:
        KeyError: If `value` has a tag or a key that this version does not know.
    """
    if isinstance(value, list):
        return tuple(deserialize_result(item) for item in value)
    if not isinstance(value, dict):
        return value

    ((tag, content),) = value.items()
    if tag == _ARRAY_TAG:
        return _decode_array(content)
    if tag == _DICT_TAG:
        return dict(deserialize_result(content))
    schema = _SCHEMA_BY_TAG[tag]
    attributes = {schema.attribute_by_key[key]: deserialize_result(item) for key, item in content.items()}
    factory = schema.factory or schema.record_type
    return factory(**attributes)


def _encode_array(array: np.ndarray) -> str:
    npy_file = io.BytesIO()
    np.save(npy_file, array, allow_pickle=False)
    compressed = zlib.compress(npy_file.getvalue(), _FASTEST_COMPRESSION_LEVEL)
    return base64.b64encode(compressed).decode()


def _decode_array(text: str) -> np.ndarray:
    npy_file = io.BytesIO(zlib.decompress(base64.b64decode(text)))
    return np.load(npy_file, allow_pickle=False)
