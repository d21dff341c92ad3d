import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from skimage import data

from mdating.corpus.synthetic.handwriting import generate_page
from mdating.ink.layout import find_layout, find_layout_task
from mdating.ink.resampling import resize_mask
from mdating.ops.batch_scheduler import run_tasks
from tests.helpers.tensor_calls import simulate_gpu_code_paths
from tests.helpers.text_images import render_blank_page, to_page_tensor


def render_lines(pitch):
    """Render short vertical strokes in lines of a known pitch."""
    y, x = np.indices((700, 600))
    has_stroke = np.random.default_rng(0).choice([True, False, False], 200)[x // 3]
    is_ink = (y % pitch < 0.4 * pitch) & has_stroke
    return Image.fromarray(np.where(is_ink, 40, 220).astype(np.uint8))


def render_blank_page_on_black():
    return ImageOps.expand(Image.fromarray(render_blank_page()).rotate(2, expand=True), 60)


@pytest.mark.parametrize("pitch", [12, 23.5, 61, 140])
def test_find_layout_measures_line_pitch(pitch, device):
    layout = find_layout(to_page_tensor(render_lines(pitch), device))

    assert layout.pitch == pytest.approx(pitch, rel=0.02)


@pytest.mark.parametrize("zoom", [0.7, 3, 8])
def test_find_layout_pitch_is_proportional_to_zoom(zoom):
    page = generate_page(0.7, 1, 0).convert("L")
    zoomed_page = page.resize((round(page.width * zoom), round(page.height * zoom)))

    zoomed_pitch = find_layout(to_page_tensor(zoomed_page)).pitch

    assert zoomed_pitch / zoom == pytest.approx(find_layout(to_page_tensor(page)).pitch, rel=0.02)


def test_find_layout_area_covers_only_text_of_illustrated_page():
    page = Image.new("L", (900, 1100), 10)
    page.paste(215, (80, 80, 820, 1020))
    page.paste(Image.fromarray(data.astronaut()).resize((400, 400)), (250, 120))
    page.paste(render_lines(30).crop((0, 0, 500, 300)), (200, 620))

    layout = find_layout(to_page_tensor(page))

    area = resize_mask(layout.area[None, None], (1100, 900))[0, 0].numpy()
    assert area[630:900, 210:690].mean() > 0.98
    assert area[560:980, 130:770].sum() > 0.98 * area.sum()


@pytest.mark.parametrize(
    "make_image",
    [
        pytest.param(render_blank_page, id="blank"),
        pytest.param(lambda: render_blank_page(ruled=True), id="ruled"),
        pytest.param(render_blank_page_on_black, id="blank on black"),
        pytest.param(lambda: np.zeros((3, 3), np.uint8), id="tiny"),
        data.astronaut,
        data.camera,
        data.coffee,
    ],
)
def test_find_layout_returns_none_without_text(make_image):
    image = Image.fromarray(np.asarray(make_image()))

    assert find_layout(to_page_tensor(image)) is None


def test_find_layout_task_in_padded_batch_matches_single_pages(mixed_size_pages):
    region_masks = [None] * len(mixed_size_pages)
    region_masks[1] = torch.ones_like(mixed_size_pages[1], dtype=torch.bool).tril(150)
    inputs = list(zip(mixed_size_pages, region_masks, strict=True))

    with simulate_gpu_code_paths():
        *layouts, blank_layout = run_tasks(find_layout_task(grey, region_mask=mask) for grey, mask in inputs)

    assert blank_layout is None
    assert [layout.negative for layout in layouts] == [False, False, False, True]
    for (grey, region_mask), layout in zip(inputs[:-1], layouts, strict=True):
        expected = find_layout(grey, region_mask)
        assert layout.pitch == pytest.approx(expected.pitch, rel=1e-5)
        assert layout.letter_pitch == pytest.approx(expected.letter_pitch, rel=1e-5)
        assert torch.equal(layout.area, expected.area)
