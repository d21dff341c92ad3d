"""Recognition of the copies of training pages, and false matches on other pages."""

import io
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from benchmarks.reliability.inputs import BenchmarkInputs
from benchmarks.reliability.rate import Rate
from mdating.corpus.copies.index import SignatureIndex
from mdating.corpus.copies.signature import PageSignature, compute_signature
from mdating.corpus.corpus import CorpusEntry, load_corpus
from mdating.corpus.pages import compute_pixel_hash
from mdating.ink.layout import find_layout

# The thresholds of `mdating.corpus.copies` were set on these folds of `latin-wide`. They are indexed, but not measured.
_TUNING_FOLDS = ("0", "1")
_NEW_CORPORA = ("latin-early-modern", "hebrew", "arabic-wide", "greek-papyri")
_FALSE_MATCH_TARGET = "under 1%"

#: Left, top, right and bottom, as fractions of a page's width and height.
type RelativeBox = tuple[float, float, float, float]


class CopyKind(NamedTuple):
    """A way to copy a page. The steps are applied in the order of the attributes.

    Attributes:
        name: The label of its row.
        crop: "half" for one of the four halves, "text" for the text block, or the fraction of the area to keep, at a
            random position.
        zoom: The factor of the rescaling.
        rotation: The counterclockwise rotation, in degrees.
        mode: The Pillow mode. "1" is a threshold halfway between the ink and the background.
        file_format: The Pillow format in which it is saved.
        quality: The quality of a lossy format.
    """

    name: str
    crop: str | float = 1
    zoom: float = 1
    rotation: float = 0
    mode: str = "RGB"
    file_format: str = "JPEG"
    quality: int = 75


COPY_KINDS = (
    CopyKind("JPEG, quality 30", quality=30),
    CopyKind("Grey WebP", mode="L", file_format="WEBP"),
    CopyKind("Bitonal TIFF", mode="1", file_format="TIFF"),
    CopyKind("Rescaled by 0.3", zoom=0.3),
    CopyKind("Rescaled by 1.5", zoom=1.5),
    CopyKind("Rotated by 90 degrees", rotation=90),
    CopyKind("Cropped to one half", crop="half"),
    CopyKind("Cropped to the text block", crop="text"),
    CopyKind("Cropped to 60%, rescaled by 0.5, grey", crop=0.6, zoom=0.5, mode="L"),
    CopyKind("Cropped to 25%", crop=0.25),
    CopyKind("Cropped to 10%", crop=0.1),
)
_HALVES: tuple[RelativeBox, ...] = ((0, 0, 1, 0.5), (0, 0.5, 1, 1), (0, 0, 0.5, 1), (0.5, 0, 1, 1))


class IndexedPage(NamedTuple):
    """A page with its pixel hash and its complete signature."""

    entry: CorpusEntry
    pixel_hash: str
    signature: PageSignature


def measure_copies(inputs: BenchmarkInputs) -> Iterator[Rate]:
    """Index all of `latin-wide` as a model file does, and look up copies and other pages. The model is not used.

    Args:
        inputs: The corpora.

    Yields:
        The rates of `measure_recall` and `measure_false_matches`, and then the false matches in each new corpus.
    """
    pages = [read_indexed_page(entry) for entry in inputs.latin_entries]
    index = SignatureIndex({page.pixel_hash: page.signature for page in pages})
    test_pages = [page for page in pages if page.entry.fold not in _TUNING_FOLDS]
    last_page_by_manuscript = {page.entry.manuscript: page for page in test_pages}
    yield from measure_recall(index, list(last_page_by_manuscript.values())[:: inputs.stride])
    yield from measure_false_matches(index, test_pages)
    for corpus_name in _NEW_CORPORA:
        entries = load_corpus(inputs.data_directory / corpus_name).entries
        outcomes = [any(index.find_copies(read_indexed_page(entry).signature)) for entry in entries]
        yield Rate.from_outcomes(f"New collection, {corpus_name}: false match", outcomes, target=_FALSE_MATCH_TARGET)


def read_indexed_page(entry: CorpusEntry) -> IndexedPage:
    """Decode a page, and compute what identifies it.

    Args:
        entry: The page.

    Returns:
        Its pixel hash and signature.
    """
    image = entry.page.read()
    return IndexedPage(entry, compute_pixel_hash(image), compute_signature(image.grey))


def measure_recall(index: SignatureIndex, pages: Sequence[IndexedPage]) -> Iterator[Rate]:
    """Make each kind of copy of indexed pages, and look it up.

    Args:
        index: An index that holds `pages`.
        pages: The pages to copy.

    Yields:
        For each kind, the fraction of copies that match their source. Then the fraction that match another page.
    """
    generator = random.Random(0)
    outcomes_by_kind = defaultdict(list)
    false_matches = []
    for page in pages:
        image = Image.fromarray(np.asarray(page.entry.page.read(colour=True).colour))
        for kind in COPY_KINDS:
            matches = set(index.find_copies(compute_signature(make_copy(image, kind, generator))))
            outcomes_by_kind[kind.name].append(page.pixel_hash in matches)
            false_matches.append(bool(matches - {page.pixel_hash}))
    for kind_name, outcomes in outcomes_by_kind.items():
        yield Rate.from_outcomes(f"{kind_name}: recognized", outcomes)
    yield Rate.from_outcomes("All those copies: false match", false_matches, target=_FALSE_MATCH_TARGET)


def measure_false_matches(index: SignatureIndex, pages: Sequence[IndexedPage]) -> Iterator[Rate]:
    """Look up each indexed page as if it were new, among all the others.

    Args:
        index: An index that holds `pages`.
        pages: Distinct pages, with all indexed pages of their manuscripts.

    Yields:
        The rate of matches for pages whose manuscript has other indexed pages, and for the rest.
    """
    page_counts = Counter(page.entry.manuscript for page in pages)
    outcomes_by_kind = defaultdict(list)
    for page in pages:
        kind = "Another page of a training manuscript" if page_counts[page.entry.manuscript] > 1 else "New manuscript"
        outcomes_by_kind[kind].append(any(index.find_copies(page.signature, excluded_hash=page.pixel_hash)))
    for kind, outcomes in sorted(outcomes_by_kind.items()):
        yield Rate.from_outcomes(f"{kind}: false match", outcomes, target=_FALSE_MATCH_TARGET)


def make_copy(image: Image.Image, kind: CopyKind, generator: random.Random) -> np.ndarray:
    """Copy a page, save the copy and decode it again.

    Args:
        image: The RGB page.
        kind: The steps to apply.
        generator: Chooses the position of the crop.

    Returns:
        The grey pixels, uint8 `(H, W)`.
    """
    left, top, right, bottom = np.multiply(_choose_box(image, kind.crop, generator), image.size * 2).round()
    image = image.crop((left, top, right, bottom))
    image = image.resize((round(kind.zoom * image.width), round(kind.zoom * image.height)))
    image = image.rotate(kind.rotation, expand=True)
    if kind.mode == "1":
        grey = np.asarray(image.convert("L"))
        image = Image.fromarray(grey > np.percentile(grey[::4, ::4], (2, 75)).mean())
    buffer = io.BytesIO()
    quality_options = {} if kind.mode == "1" else {"quality": kind.quality, "method": 0}
    image.convert(kind.mode).save(buffer, kind.file_format, **quality_options)
    return np.asarray(Image.open(buffer).convert("L"))


def _choose_box(image: Image.Image, crop: str | float, generator: random.Random) -> RelativeBox:
    if crop == "half":
        return generator.choice(_HALVES)
    if crop == "text":
        return _find_text_block(image)
    edge_fraction = float(crop) ** 0.5
    left = generator.uniform(0, 1 - edge_fraction)
    top = generator.uniform(0, 1 - edge_fraction)
    return left, top, left + edge_fraction, top + edge_fraction


def _find_text_block(image: Image.Image) -> RelativeBox:
    """Find the bounding box of the evenly spaced lines. If there are none, omit a margin of 15%."""
    layout = find_layout(torch.from_numpy(np.array(image.convert("L")))[None, None])
    if layout is None:
        return 0.15, 0.15, 0.85, 0.85
    height, width = layout.area.shape
    rows, columns = layout.area.numpy().nonzero()
    return columns.min() / width, rows.min() / height, (columns.max() + 1) / width, (rows.max() + 1) / height
