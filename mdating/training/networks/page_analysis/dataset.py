"""The pages that the page analysis networks train on: listed photographs, generated handwriting and typeset pages."""

import csv
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from PIL import Image

from mdating.corpus.synthetic.handwriting import generate_page
from mdating.errors import MdatingError
from mdating.ink.page_analysis.network import OTHER_SCRIPT, SCRIPTS
from mdating.training.networks.page_analysis.labelled_pages import LabelledPage, label_page

if TYPE_CHECKING:
    from mdating.training.networks.page_analysis.fonts import FontFace

#: Scripts whose fonts are not trained on, so that the networks can be tested on scripts that they have never seen.
HELD_OUT_SCRIPTS = ("Armenian", "Coptic", "Ethiopic", "Syriac")

_PAGE_LIST_COLUMNS = ("file", "script", "printed", "patchy", "footer", "part")
_FIRST_GENERATED_WRITER = 1000  # Keeps these writers apart from those of the generated sample corpus.
_PRINT_SOURCE = "print"
_GENERATED_SOURCE = "generated"
_SCRAMBLED_SCRIPTS = ("Latin", "Greek", "Cyrillic")  # Their letters are flipped and rotated into invented scripts.


class _TypesetSource(NamedTuple):
    name: str
    script: str
    handwritten: bool
    weight: float
    is_scrambled: bool = False


# A source's weight is its fraction of the training samples. The names are stored in weights files.
_TYPESET_SOURCES = (
    _TypesetSource("type Latin", "Latin", handwritten=False, weight=0.07),
    _TypesetSource("type Greek", "Greek", handwritten=False, weight=0.005),
    _TypesetSource("type Hebrew", "Hebrew", handwritten=False, weight=0.005),
    _TypesetSource("type Arabic", "Arabic", handwritten=False, weight=0.005),
    _TypesetSource("type other", OTHER_SCRIPT, handwritten=False, weight=0.005),
    _TypesetSource("pen Latin", "Latin", handwritten=True, weight=0.08),
    _TypesetSource("pen Greek", "Greek", handwritten=True, weight=0.13),
    _TypesetSource("pen Hebrew", "Hebrew", handwritten=True, weight=0.02),
    _TypesetSource("pen Arabic", "Arabic", handwritten=True, weight=0.02),
    _TypesetSource("pen other", OTHER_SCRIPT, handwritten=True, weight=0.07),
    _TypesetSource("pen invented", OTHER_SCRIPT, handwritten=True, weight=0.04, is_scrambled=True),
)
_HANDWRITING_WEIGHTS = {"Latin": 0.39, "Greek": 0.03, "Hebrew": 0.04, "Arabic": 0.05}
_SOURCE_WEIGHTS = {
    **_HANDWRITING_WEIGHTS,
    _PRINT_SOURCE: 0.025,
    _GENERATED_SOURCE: 0.015,
    **{source.name: source.weight for source in _TYPESET_SOURCES},
}


@dataclass(frozen=True)
class PageAnalysisDataset:
    """Labelled pages from several sources.

    Attributes:
        pages: The listed pages, then the generated ones, then the typeset ones.
        sources: The name of each page's source: its script, "print", "generated", or for a typeset page "type" or
            (if it is redrawn to look handwritten) "pen", followed by its script.
    """

    pages: Sequence[LabelledPage]
    sources: Sequence[str]

    @property
    def page_counts(self) -> dict[str, int]:
        """The number of pages of each source."""
        return dict(Counter(self.sources))

    @property
    def sampling_weights(self) -> list[float]:
        """The weight of each page: its source's weight, divided equally among that source's pages."""
        page_counts = self.page_counts
        return [_SOURCE_WEIGHTS[source] / page_counts[source] for source in self.sources]


class _SourcedPage(NamedTuple):
    source: str
    page: LabelledPage | None  # None if no lines were found.


def load_page_analysis_dataset(
    data_directory: Path,
    *,
    page_list: Path,
    font_paths: Sequence[Path],
    generated_page_count: int,
    typeset_page_count: int,
) -> PageAnalysisDataset:
    """Read, generate and label the training pages. Those on which no lines are found are skipped.

    Args:
        data_directory: The directory that the paths in `page_list` are relative to.
        page_list: A CSV file of upright pages. Its columns are `file`; `script`; `printed` and `patchy`, which are
            empty for false; `footer`, the rows to crop from the bottom; and `part`, which is "train" for pages to use.
        font_paths: Font files, or directories to search for them.
        generated_page_count: The number of pages of generated handwriting.
        typeset_page_count: The approximate number of pages to render from fonts.

    Returns:
        The labelled pages, with the source of each.

    Raises:
        MdatingError: If a file is unreadable or malformed, the fonts lack a script, or no page has lines of text.
    """
    rows = _read_page_list(page_list)
    generator = random.Random(0)
    generated_pages = list(_generate_handwritten_pages(generated_page_count, generator))
    typeset_pages = list(_generate_typeset_pages(font_paths, typeset_page_count, generator))
    listed_pages = [_load_listed_page(data_directory, row) for row in rows]

    pages = []
    sources = []
    for source, page in listed_pages + generated_pages + typeset_pages:
        if page is not None:
            pages.append(page)
            sources.append(source)
    if not pages:
        raise MdatingError(f"No lines of text were found on any training page of page_analysis.page_list {page_list}.")
    return PageAnalysisDataset(pages, sources)


def _read_page_list(path: Path) -> list[dict[str, str]]:
    """Read and check the rows of the training pages."""
    try:
        reader = csv.DictReader(path.read_text("utf-8").splitlines(), restval="")
    except OSError as error:
        raise MdatingError(f"Cannot read page_analysis.page_list {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise MdatingError(f"page_analysis.page_list {path} must be a CSV file in UTF-8.") from error
    missing_columns = [column for column in _PAGE_LIST_COLUMNS if column not in (reader.fieldnames or ())]
    if missing_columns:
        raise MdatingError(
            f"page_analysis.page_list {path} is missing the required columns {', '.join(missing_columns)}."
        )

    rows = [row for row in reader if row["part"] == "train"]
    for row in rows:
        scripts = SCRIPTS if row["printed"] else tuple(_HANDWRITING_WEIGHTS)
        if row["script"] not in scripts:
            raise MdatingError(
                f"{path}: the script of {row['file']} must be one of {', '.join(scripts)}, got {row['script']!r}."
            )
        if row["footer"] and not row["footer"].isdecimal():
            raise MdatingError(
                f"{path}: the footer of {row['file']} must be an integer number of pixels, got {row['footer']!r}."
            )
    return rows


def _load_listed_page(data_directory: Path, row: dict[str, str]) -> _SourcedPage:
    path = data_directory / row["file"]
    try:
        with Image.open(path) as opened_image:
            image = opened_image.convert("L")
    except OSError as error:
        raise MdatingError(f"Cannot read the listed page {path}: {error.strerror or error}.") from error
    footer_height = int(row["footer"] or 0)
    if footer_height >= image.height:
        raise MdatingError(
            f"The footer of {path} must be less than its height of {image.height} pixels, got {footer_height}."
        )

    is_printed = bool(row["printed"])
    page = label_page(
        image.crop((0, 0, image.width, image.height - footer_height)),
        script_index=SCRIPTS.index(row["script"]),
        is_printed=is_printed,
        is_patchy=bool(row["patchy"]),
    )
    return _SourcedPage(_PRINT_SOURCE if is_printed else row["script"], page)


def _generate_handwritten_pages(page_count: int, generator: random.Random) -> Iterator[_SourcedPage]:
    for writer in range(_FIRST_GENERATED_WRITER, _FIRST_GENERATED_WRITER + page_count):
        image = generate_page(age=generator.random(), writer=writer, seed=writer).convert("L")
        yield _SourcedPage(_GENERATED_SOURCE, label_page(image, script_index=SCRIPTS.index("Latin"), is_printed=False))


def _generate_typeset_pages(
    font_paths: Sequence[Path], page_count: int, generator: random.Random
) -> Iterator[_SourcedPage]:
    """Render `page_count` pages, divided among the typeset sources by their weights."""
    # This module is imported by every experiment, and rendering imports kornia and matplotlib, which are slow.
    from mdating.training.networks.page_analysis.fonts import list_font_faces
    from mdating.training.networks.page_analysis.typeset_pages import generate_labelled_typeset_page

    faces = [face for face in list_font_faces(font_paths) if face.script not in HELD_OUT_SCRIPTS]
    total_weight = sum(source.weight for source in _TYPESET_SOURCES)
    for source in _TYPESET_SOURCES:
        source_page_count = round(page_count * source.weight / total_weight)
        if source_page_count == 0:
            continue
        source_faces = _select_faces(faces, source)
        if not source_faces:
            raise MdatingError(
                f"page_analysis.fonts has no font for {source.script} script, got {list(map(str, font_paths))}. "
                "Add font files or directories, as in page_analysis.fonts=[/usr/share/fonts]."
            )
        # A script's weight grows with the square root of its number of fonts, so that rare scripts occur too.
        face_counts = Counter(face.script for face in source_faces)
        face_weights = [face_counts[face.script] ** -0.5 for face in source_faces]
        for face in generator.choices(source_faces, face_weights, k=source_page_count):
            page = generate_labelled_typeset_page(face, seed=generator.getrandbits(31), handwritten=source.handwritten)
            yield _SourcedPage(source.name, page)


def _select_faces(faces: Sequence[FontFace], source: _TypesetSource) -> list[FontFace]:
    if source.is_scrambled:
        return [replace(face, is_scrambled=True) for face in faces if face.script in _SCRAMBLED_SCRIPTS]
    return [face for face in faces if face.script_class == source.script]
