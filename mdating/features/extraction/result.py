"""The outcome of feature extraction for one page."""

import math
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from torch import Tensor

from mdating.corpus.copies.signature import PageSignature
from mdating.corpus.pages import Page


@dataclass
class ExtractionResult:
    """The status and the features of one page.

    Attributes:
        page: The source page.
        status: `"ok"`; `"no_text"` if no writing was found; or `"unreadable"` if the page could not be decoded.
        reason: An explanation for the user, if the status is not `"ok"`.
        pixel_hash: The `compute_pixel_hash` of the decoded image. It is empty if the page is unreadable.
        signature: The `compute_page_signature` of that image. None if it is unreadable, or none was computed.
        script: The most likely script according to page analysis. It is empty if the page was not analyzed.
        letter_count: The estimated number of letters, or 0 if they were not counted.
        text_size: The `PreprocessedPage.source_text_size`, in pixels. It is infinite if it is unknown.
        features: The features by view name, on the CPU. Each tensor has shape (1 + copies, ...): the original page, and
            then its augmented copies. It is empty if the status is not `"ok"`.
    """

    page: Page
    _: KW_ONLY
    status: Literal["ok", "no_text", "unreadable"] = "ok"
    reason: str = ""
    pixel_hash: str = ""
    signature: PageSignature | None = field(default=None, repr=False)
    script: str = ""
    letter_count: float = 0
    text_size: float = math.inf
    features: dict[str, Tensor] = field(default_factory=dict)
