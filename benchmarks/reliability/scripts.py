"""How often a Latin model gives the status `ok` to Latin handwriting, to other scripts and to print."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.page_analysis.page_list import read_test_pages
from benchmarks.reliability.inputs import BenchmarkInputs
from benchmarks.reliability.rate import Rate
from mdating.corpus.pages import list_pages
from mdating.inference.remarks import RemarkKind
from mdating.inference.results import Dating
from mdating.training.networks.page_analysis.dataset import HELD_OUT_SCRIPTS
from mdating.training.networks.page_analysis.fonts import FontFace, list_font_faces
from mdating.training.networks.page_analysis.typeset_pages import render_typeset_page

_GENERATED_PAGE_COUNT = 15  # For each script, and for print.
_GENERATED_PAGE_SIZE = 560
_FADED_CONTRAST = 0.2
_SMALL_PAGE_REDUCTION = 3


def measure_script_refusal(inputs: BenchmarkInputs) -> Iterator[Rate]:
    """Date pages that the page analysis networks were not trained on, and count their statuses.

    Args:
        inputs: A Latin model that was trained on neither `latin-early-modern` nor the test pages of the page list.

    Yields:
        The rate of `ok` for each kind of page, and how often degraded Latin handwriting is named another script.
    """
    early_modern_pages = list_pages(inputs.data_directory / "latin-early-modern" / "pages")
    latin_pages = [entry.page for entry in inputs.held_out_entries] + early_modern_pages[:: inputs.stride]
    latin_datings = inputs.held_out_datings + inputs.model.predict(early_modern_pages[:: inputs.stride])
    yield _count_ok("Latin script of new collections", latin_datings, target="at least 95%")

    degraded_images = [_degrade_page(page.read().grey, index) for index, page in enumerate(latin_pages[::4])]
    yield Rate.from_outcomes(
        "Faded or small Latin script: named another script or print",
        [dating.has_remark(RemarkKind.FOREIGN_SCRIPT) for dating in inputs.model.predict(degraded_images)],
    )

    for name, pages in _list_foreign_pages(inputs):
        yield _count_ok(name, inputs.model.predict(pages[:: inputs.stride]), target="under 5%")


def _list_foreign_pages(inputs: BenchmarkInputs) -> Iterator[tuple[str, Sequence[Any]]]:
    yield "Greek minuscule", list_pages(inputs.data_directory / "greek-minuscule" / "pages")
    listed_pages = read_test_pages(inputs.data_directory)
    for script in ("Greek", "Hebrew", "Arabic"):
        yield f"{script} test pages", [page.path for page in listed_pages if page.script == script]
    yield "Real print", [page.path for page in listed_pages if page.is_printed]

    font_faces = list_font_faces(inputs.font_paths)
    for script in ("Latin", *HELD_OUT_SCRIPTS):
        script_faces = [face for face in font_faces if face.script == script]
        if script_faces:
            is_held_out_script = script in HELD_OUT_SCRIPTS
            name = f"Generated {script} handwriting" if is_held_out_script else "Generated print in held-out fonts"
            yield name, _generate_pages(script_faces, handwritten=is_held_out_script)


def _degrade_page(grey: np.ndarray, index: int) -> Image.Image:
    """Fade the pages at even indices, and reduce the others."""
    image = Image.fromarray(grey)
    if index % 2:
        return image.reduce(_SMALL_PAGE_REDUCTION)
    return image.point(lambda level: 220 - (255 - level) * _FADED_CONTRAST)


def _generate_pages(faces: Sequence[FontFace], *, handwritten: bool) -> list[Image.Image]:
    selected_faces = random.Random(0).choices(faces, k=_GENERATED_PAGE_COUNT)
    return [
        render_typeset_page(face, seed=seed, handwritten=handwritten, size=_GENERATED_PAGE_SIZE).aged
        for seed, face in enumerate(selected_faces)
    ]


def _count_ok(name: str, datings: Sequence[Dating], *, target: str) -> Rate:
    script_kinds = (RemarkKind.FOREIGN_SCRIPT, RemarkKind.UNRECOGNIZED_SCRIPT)
    script_refusal_count = sum(any(map(dating.has_remark, script_kinds)) for dating in datings)
    return Rate.from_outcomes(
        f"{name}: ok",
        [dating.status == "ok" for dating in datings],
        target=target,
        detail=f"{script_refusal_count} refused for their script",
    )
