"""The check of a public operation's `weights` argument."""

from os import PathLike


def check_optional_path(path: object, *, name: str) -> None:
    """Check that an argument is a path or None.

    Args:
        path: The argument.
        name: The name of the parameter.

    Raises:
        TypeError: If `path` is neither a string, a path-like object nor None.
    """
    if path is not None and not isinstance(path, str | PathLike):
        raise TypeError(f"{name} must be a path or None, got {path!r}.")
