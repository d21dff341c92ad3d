"""The base class of validated, immutable settings."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from mdating.errors import MdatingError

_FINGERPRINT_LENGTH = 32
# Pydantic inserts these names of union members into the location of an error.
_UNION_MEMBER_NAMES = ("str", "int")


def _expand_user_path(path: str | Path) -> Path:
    if not isinstance(path, str | Path) or not str(path).strip():
        raise ValueError(f"expected the path of a file or directory, got {path!r}")
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on a name such as "~1")


#: A non-empty path, with a leading `~` expanded.
UserPath = Annotated[Path, BeforeValidator(_expand_user_path)]


class Settings(BaseModel):
    """Immutable settings that reject unknown names and invalid values with a one-line message."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any], *, section: str = "") -> Self:
        """Validate plain values.

        Args:
            values: The value of each setting, by name.
            section: The dotted name of these settings in the user's configuration, for error messages.

        Returns:
            The validated settings.

        Raises:
            MdatingError: If a name is unknown, or a value is missing or invalid.
        """
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            raise MdatingError(_format_validation_error(error, section)) from error

    def clone(self, **changes: Any) -> Self:
        """Copy the settings, without any fitted state.

        Args:
            **changes: The settings to replace in the copy.

        Returns:
            The validated copy.

        Raises:
            MdatingError: If a name in `changes` is unknown or its value is invalid.
        """
        # `dict(self)` would also include the values of cached properties.
        values = {name: getattr(self, name) for name in type(self).model_fields}
        return self.from_mapping(values | changes)


def compute_fingerprint(*values: Any) -> str:
    """Hash JSON-serializable values, independently of the order of dictionary keys.

    Args:
        *values: The values to hash.

    Returns:
        The first 32 hexadecimal digits of their SHA-256.
    """
    serialized = json.dumps(values, sort_keys=True)
    return hashlib.sha256(serialized.encode()).hexdigest()[:_FINGERPRINT_LENGTH]


def _format_validation_error(error: ValidationError, section: str) -> str:
    """Describe the first failure in `error` by the dotted name of its setting."""
    failure = error.errors()[0]
    name_parts = [section] if section else []
    for part in failure["loc"]:
        # List indices and union members mean nothing to the user.
        if isinstance(part, str) and part.isidentifier() and part not in _UNION_MEMBER_NAMES:
            name_parts.append(part)

    if failure["type"] == "extra_forbidden":
        cause = "there is no such setting"
    elif failure["type"] in ("missing", "value_error"):
        cause = failure["msg"].removeprefix("Value error, ")
    else:
        cause = f"{failure['msg']}, got {failure['input']!r}"
    return f"Invalid setting {'.'.join(name_parts)}: {cause}."
