"""Structured remarks on a date. The `note` of a result is built from them."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self


class RemarkKind(StrEnum):
    """The subject of a `Remark`. The values are stored in workbench databases, and must never change.

    Attributes:
        MESSAGE: Free text in the remark's `detail`, such as the reason why a page is unreadable.
        NOVEL_WRITING: The writing is further from every training page than the model's novelty threshold.
        FOREIGN_SCRIPT: The page is print, or in a script that the model was not trained on. `detail` names it.
        UNRECOGNIZED_SCRIPT: The writing is neither recognized as a script of the model, nor as another named one.
        TOO_FEW_LETTERS: The page has too few letters for a reliable date.
        MAY_BE_EARLIER: At least 25% of the probability is before the 3% quantile of the training dates.
        MAY_BE_LATER: At least 25% of the probability is after the 97% quantile of the training dates.
        TRAINING_PAGE: The model was trained on this image, or on one of which it is a copy or a crop.
        OUTSIDE_BOUNDS: The user's known bounds lie outside the 95% highest density region of the date.
        NO_DATED_PAGE: No page of a volume has a date.
        COMPOSITE_VOLUME: A volume has several units. `detail` is their number.
        TWO_PEAKS: The distribution of the date has two distinct peaks. `detail` names both.
        TWO_HANDS: The page has two hands of different dates. `detail` gives the date of each of `Dating.parts`.
        ORIENTATION_SET: The page was dated in an orientation that the user set. `detail` describes it.
        REFUSED_PAGE: The region is on a page with the status `unfamiliar`. `detail` is the reason for that status.
    """

    MESSAGE = "message"
    NOVEL_WRITING = "novel_writing"
    FOREIGN_SCRIPT = "foreign_script"
    UNRECOGNIZED_SCRIPT = "unrecognized_script"
    TOO_FEW_LETTERS = "too_few_letters"
    MAY_BE_EARLIER = "may_be_earlier"
    MAY_BE_LATER = "may_be_later"
    TRAINING_PAGE = "training_page"
    OUTSIDE_BOUNDS = "outside_bounds"
    NO_DATED_PAGE = "no_dated_page"
    COMPOSITE_VOLUME = "composite_volume"
    TWO_PEAKS = "two_peaks"
    TWO_HANDS = "two_hands"
    ORIENTATION_SET = "orientation_set"
    REFUSED_PAGE = "refused_page"


_TEXT_TEMPLATES = {
    RemarkKind.MESSAGE: "{detail}",
    RemarkKind.NOVEL_WRITING: "unlike the writing that the model learned from",
    RemarkKind.FOREIGN_SCRIPT: "it seems to be {detail}, which the model cannot date",
    RemarkKind.UNRECOGNIZED_SCRIPT: (
        "its script was not recognized: the writing may be too faint, small or unusual, or in a script that the model "
        "has not learned"
    ),
    RemarkKind.TOO_FEW_LETTERS: "there is too little writing to go by",
    RemarkKind.MAY_BE_EARLIER: "the page may be earlier than the model can tell",
    RemarkKind.MAY_BE_LATER: "the page may be later than the model can tell",
    RemarkKind.TRAINING_PAGE: "the model learned from this page, so its date is no test of it",
    RemarkKind.OUTSIDE_BOUNDS: "the writing points outside the years allowed",
    RemarkKind.NO_DATED_PAGE: "no page could be dated",
    RemarkKind.COMPOSITE_VOLUME: "a composite volume of {detail} units, each with its own date",
    RemarkKind.TWO_PEAKS: "the writing fits two separate dates, {detail}, better than the years between them",
    RemarkKind.TWO_HANDS: "it has two hands of different dates: {detail}",
    RemarkKind.ORIENTATION_SET: "the user set the scan's orientation as {detail}",
    RemarkKind.REFUSED_PAGE: "the page as a whole was refused: {detail}",
}


@dataclass(frozen=True)
class Remark:
    """One qualification of a date. Programs should test its `kind`, and only display its `text`.

    Attributes:
        kind: The subject of the remark.
        detail: The variable part of the text, for the kinds that have one.

    Example:
        >>> Remark(RemarkKind.FOREIGN_SCRIPT, "print").text
        'it seems to be print, which the model cannot date'
    """

    kind: RemarkKind
    detail: str = ""

    @classmethod
    def from_message(cls, text: str) -> Self:
        """Create a free-text remark.

        Args:
            text: The text to display, such as the message of an error.

        Returns:
            A remark of the kind `MESSAGE`.
        """
        return cls(RemarkKind.MESSAGE, text)

    @classmethod
    def from_orientation(cls, orientation: tuple[int, bool]) -> Self:
        """Create the remark on an orientation that the user set.

        Args:
            orientation: The clockwise rotation of the scan in degrees, and whether it is mirrored.

        Returns:
            A remark of the kind `ORIENTATION_SET`.
        """
        rotation, mirrored = orientation
        phrases = []
        if mirrored:
            phrases.append("mirrored")
        if rotation:
            phrases.append(f"turned clockwise by {rotation} degrees")
        return cls(RemarkKind.ORIENTATION_SET, " and ".join(phrases) or "upright")

    @property
    def text(self) -> str:
        """The remark in English, as it appears in `Dating.note`."""
        return _TEXT_TEMPLATES[self.kind].format(detail=self.detail)
