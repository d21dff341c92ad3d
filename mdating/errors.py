"""Exceptions that the commands report as one message, without a traceback."""

from mdating.io.redaction import redact_urls


class MdatingError(Exception):
    """An error in the input, the settings or the environment, which the user can correct.

    Args:
        message: What is wrong. Credentials in any URL that it contains are redacted.
    """

    def __init__(self, message: str) -> None:
        super().__init__(redact_urls(message))


class UnreadablePageError(MdatingError):
    """One page cannot be read. The run continues with the other pages."""


class DateError(MdatingError):
    """A date string cannot be parsed."""
