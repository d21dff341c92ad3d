"""Page analysis from evenly spaced horizontal lines. It needs no network, so it works for any script."""

from torch import Tensor

from mdating.ink.layout import find_layout_task, measure_line_pitch
from mdating.ink.page_analysis.result import PageAnalysis
from mdating.ink.page_transform import PageTransform
from mdating.ops.batch_scheduler import PageTask, request_attribute

#: The line pitch in pixels at which lines are measured, and which is assumed for a page without measurable lines.
DEFAULT_LINE_PITCH = 40
# The range of plausible line pitches, relative to the text size.
_MIN_RELATIVE_PITCH = 0.6
_MAX_RELATIVE_PITCH = 2.2


def analyze_page_by_lines(
    grey: Tensor, *, region_mask: Tensor | None, orientation: tuple[int, bool] | None, scale_by_letters: bool
) -> PageTask[PageAnalysis | None]:
    """Analyze a page without the networks. It detects no orientation, tilt or script.

    Args:
        grey: The image, a uint8 tensor of shape (1, 1, H, W).
        region_mask: Bool tensor of the same shape. Text outside it is ignored.
        orientation: The page's clockwise rotation in degrees and whether it is mirrored. None means upright.
        scale_by_letters: Whether `text_size` follows from the letters' height. Otherwise it is the line pitch.

    Returns:
        A task whose result is the analysis, or None if the image shows no lines of text.
    """
    rotation, mirrored = orientation or (0, False)
    transform = PageTransform(rotation, mirrored, aspect_ratio=grey.shape[-1] / grey.shape[-2])
    if region_mask is not None:
        region_mask = transform.rectify_image(region_mask)
    layout = yield from find_layout_task(transform.rectify_image(grey), region_mask=region_mask)
    if layout is None:
        return None

    text_size = layout.pitch
    if scale_by_letters:
        text_size = yield request_attribute(layout, "letter_pitch")
    text_area = yield layout.area
    return PageAnalysis(transform=transform, text_area=text_area, text_size=text_size, is_negative=layout.negative)


def estimate_line_pitch(grey: Tensor, analysis: PageAnalysis) -> PageTask[float]:
    """Measure the distance between the lines of an analyzed page.

    Args:
        grey: The image, a uint8 tensor of shape (1, 1, H, W).
        analysis: The analysis of that image.

    Returns:
        A task whose result is the line pitch in pixels of `grey`, or `analysis.text_size` if the lines are too few or
        too far apart to measure.
    """
    crop = analysis.crop_text_area(device=grey.device)
    text_image = analysis.transform.rectify_image(grey, box=crop.box, zoom=DEFAULT_LINE_PITCH / analysis.text_size)
    pitch = yield from measure_line_pitch(
        text_image, crop.text_area, max_pitch=_MAX_RELATIVE_PITCH * DEFAULT_LINE_PITCH
    )
    if pitch > _MIN_RELATIVE_PITCH * DEFAULT_LINE_PITCH:
        return analysis.text_size * (pitch / DEFAULT_LINE_PITCH)
    return analysis.text_size
