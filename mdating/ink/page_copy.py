"""The base class of a page's augmented copies."""

from dataclasses import dataclass
from typing import Any, Self

from mdating.ink.preprocessing import PreprocessedPage
from mdating.ops.batch_scheduler import PageTask, batched_property, request_attribute


@dataclass(frozen=True, kw_only=True)
class PageCopy(PreprocessedPage):
    """A copy of a page. `grey` is still the original's; a subclass distorts `augmented_grey` and `mask` on demand.

    Attributes:
        original: The page that was copied.
    """

    original: PreprocessedPage

    @classmethod
    def from_original(cls, original: PreprocessedPage, *, zoom: float | None = None, **fields: Any) -> Self:
        """Copy a page, without computing anything.

        Args:
            original: The page to copy.
            zoom: The copy's `zoom`. The default is that of `original`.
            **fields: The fields of the subclass.

        Returns:
            The copy.
        """
        return cls(
            original.page,
            original.config,
            original.grey,
            text_area=original.text_area,
            ink_region=original.ink_region,
            known_line_pitch=original.known_line_pitch,
            zoom=zoom or original.zoom,
            original=original,
            **fields,
        )

    @batched_property
    def line_pitch(self) -> PageTask[float]:
        """The line pitch of the original, regardless of this copy's size."""
        return (yield request_attribute(self.original, "line_pitch"))
