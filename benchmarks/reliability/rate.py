"""The result type of every section."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Self


@dataclass(frozen=True)
class Rate:
    """The fraction of a sample in which an event occurred.

    Attributes:
        name: The event, such as "Half resolution: moved by over 30 years".
        event_count: The number of events. It can be fractional, as is the coverage of a date range.
        sample_size: The number of pages or trials.
        target: The required rate, such as "at most 3%", if there is one.
        detail: Other figures of the same sample, such as "MAE 48.2".
    """

    name: str
    event_count: float
    sample_size: int
    _: KW_ONLY
    target: str = ""
    detail: str = ""

    @classmethod
    def from_outcomes(cls, name: str, outcomes: Iterable[float], *, target: str = "", detail: str = "") -> Self:
        """Count the events in a sample.

        Args:
            name: The event.
            outcomes: For each page or trial, a bool or a fraction in [0, 1].
            target: The required rate.
            detail: Other figures of the same sample.

        Returns:
            The rate.
        """
        values = list(outcomes)
        return cls(name, sum(values), len(values), target=target, detail=detail)

    def format_percentage(self) -> str:
        """Format the rate.

        Returns:
            A percentage such as "2.6%", or an empty string if the sample is empty.
        """
        if self.sample_size == 0:
            return ""
        return f"{self.event_count / self.sample_size:.1%}"
