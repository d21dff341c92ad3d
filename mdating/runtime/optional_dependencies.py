"""Error reporting for libraries that only an extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from mdating.errors import MdatingError


@contextmanager
def require_extra(extra: str, *, purpose: str) -> Iterator[None]:
    """Convert a failed import inside the context into an error that names the extra to install.

    Args:
        extra: The name of the extra in `pyproject.toml`.
        purpose: The setting or feature that needs the import, as the subject of the message.

    Yields:
        Nothing.

    Raises:
        MdatingError: If a module that the context imports is not installed.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        raise MdatingError(f"{purpose} needs the package {error.name}: pip install 'mdating[{extra}]'.") from error
