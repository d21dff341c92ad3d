"""The refusal of a region because its page is refused.

A region has less writing than its page, so the tests of script and novelty miss more on it. The verdict on the page
therefore holds for the region, unless the region is clearly in the model's script, as a Latin note in a Greek book is.
"""

from collections.abc import Collection
from dataclasses import replace

from mdating.inference.remarks import Remark, RemarkKind
from mdating.inference.results import Dating
from mdating.ink.page_analysis.script_classifier import PRINT_LABEL
from mdating.ink.preprocessing import PreprocessedPage

#: A region is judged on its own if it is in a known script with at least this probability.
STRONG_EVIDENCE_PROBABILITY = 0.9
#: With fewer letters, no probability is strong evidence.
STRONG_EVIDENCE_LETTER_COUNT = 30


def has_strong_script_evidence(region: PreprocessedPage, known_scripts: Collection[str]) -> bool:
    """Test whether a region is so clearly in a known script that the rest of its page does not matter.

    Args:
        region: The preprocessed region.
        known_scripts: The scripts, or print, that the model was trained on.

    Returns:
        Whether the region reaches `STRONG_EVIDENCE_PROBABILITY` and `STRONG_EVIDENCE_LETTER_COUNT`.
    """
    print_probability = region.script_probabilities.get(PRINT_LABEL, 0)
    known_probability = 0.0
    for label, probability in region.script_probabilities.items():
        if label in known_scripts:
            known_probability += probability if label == PRINT_LABEL else probability * (1 - print_probability)
    return known_probability >= STRONG_EVIDENCE_PROBABILITY and region.letter_count >= STRONG_EVIDENCE_LETTER_COUNT


def inherit_page_refusal(region_dating: Dating, page_dating: Dating) -> Dating:
    """Refuse a region if its page is refused for its script or its writing.

    Args:
        region_dating: The date of a region without strong evidence for a known script.
        page_dating: The result for the whole page.

    Returns:
        `region_dating`, or an `unfamiliar` copy whose first remark gives the page's reason.
    """
    if page_dating.status != "unfamiliar":
        return region_dating
    reason = page_dating.remarks[0]
    if reason.kind in (RemarkKind.TWO_HANDS, RemarkKind.TOO_FEW_LETTERS):
        return region_dating  # These say nothing against the writing in a region.
    undivided_dating = replace(region_dating.without_remarks(RemarkKind.TWO_HANDS), parts=())
    return undivided_dating.with_refusal(Remark(RemarkKind.REFUSED_PAGE, reason.text))
