"""The source of each training page of the shipped model, and the download of single pages.

The model learned from reduced copies of images in GitHub repositories. No checksum of those originals is known, so a
download is compared with the training copy by its perceptual hash.
"""

import csv
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from PIL import Image

from mdating.corpus.downloads.perceptual_hash import MAX_HASH_DISTANCE, compute_perceptual_hash
from mdating.corpus.downloads.zoomify import PROPERTIES_FILE_NAME, assemble_zoomify_image
from mdating.corpus.pages.formats.reader import read_image
from mdating.corpus.pages.geometry import Size
from mdating.corpus.pages.http.download import download_json, download_to_stream
from mdating.corpus.pages.iiif.image_download import MAX_IMAGE_BYTES
from mdating.corpus.pages.iiif.request_candidates import SIZE_MATCH_FRACTION
from mdating.corpus.pages.read_errors import translate_read_errors
from mdating.errors import UnreadablePageError
from mdating.io.atomic_write import write_atomically

GITHUB_URL = "https://github.com"
SOURCES_PATH = Path(__file__).with_name("latin_sources.csv")

_ENCODING_QUALITY = 95
# It is not recorded which training copies had their EXIF orientation applied, so each rotation is compared.
_ROTATION_DEGREES = (0, 90, 180, 270)


@dataclass(frozen=True, kw_only=True)
class LatinPage:
    """One training page and its source.

    Attributes:
        file: The page's name in `catalogues/latin-wide.csv`, and in the shipped model's references.
        repository: The GitHub repository, as `OWNER/NAME`.
        source_path: The path of the image in that repository, or of its Zoomify directory.
        zoomify_level: The level of tiles to assemble, or None for an image file.
        crop_height: The number of rows at the top of the image that are the page, or None for all.
        size: The width and height of the training copy.
        perceptual_hash: The perceptual hash of the training copy.
    """

    file: str
    repository: str
    source_path: str
    zoomify_level: int | None
    crop_height: int | None
    size: Size
    perceptual_hash: int

    @property
    def relative_path(self) -> str:
        """The path of the page inside a download directory."""
        return self.file.removeprefix("../")


def load_latin_pages() -> dict[str, LatinPage]:
    """Read the table of sources that is shipped with the package.

    Returns:
        The training pages, by their `file`.
    """
    with SOURCES_PATH.open(encoding="utf-8", newline="") as file:
        return {row["file"]: _parse_row(row) for row in csv.DictReader(file)}


def fetch_latin_page(page: LatinPage, directory: Path, *, base_url: str = GITHUB_URL) -> Path:
    """Download one training page, unless `directory` has it. Several threads may call this.

    Args:
        page: A value of `load_latin_pages()`.
        directory: The download directory.
        base_url: The URL of GitHub, or of a mirror.

    Returns:
        The path of the image, which has the size of the training copy. Its pixels differ slightly from that copy's.

    Raises:
        UnreadablePageError: If the download fails, or is not the page that the model learned from.
        MdatingError: If the file cannot be written.
    """
    path = directory / page.relative_path
    if path.is_file():
        return path
    # Unlike raw.githubusercontent.com, this URL also serves the files that are stored in Git LFS.
    url = f"{base_url.rstrip('/')}/{page.repository}/raw/HEAD/{quote(page.source_path)}"
    with translate_read_errors():
        image = _match_training_copy(_download_source(page, url), page)
    with write_atomically(path) as temporary_path:
        image.save(temporary_path, "WEBP" if path.suffix == ".webp" else "JPEG", quality=_ENCODING_QUALITY)
    return path


def _parse_row(row: dict[str, str]) -> LatinPage:
    return LatinPage(
        file=row["file"],
        repository=row["repository"],
        source_path=row["source_path"],
        zoomify_level=int(row["zoomify_level"]) if row["zoomify_level"] else None,
        crop_height=int(row["crop_height"]) if row["crop_height"] else None,
        size=(int(row["width"]), int(row["height"])),
        perceptual_hash=int(row["perceptual_hash"], 16),
    )


def _download_source(page: LatinPage, url: str) -> Image.Image:
    if page.zoomify_level is None:
        image = _download_image(url)
    else:
        image = assemble_zoomify_image(
            download_json(f"{url}/{PROPERTIES_FILE_NAME}").content,
            level=page.zoomify_level,
            read_tile=lambda tile_path: _download_image(f"{url}/{tile_path}"),
        )
    if page.crop_height is None:
        return image
    return image.crop((0, 0, image.width, page.crop_height))


def _download_image(url: str) -> Image.Image:
    with tempfile.TemporaryDirectory(prefix="mdating-") as temporary_directory:
        path = Path(temporary_directory, "image")
        with path.open("wb") as stream:
            download_to_stream(url, stream, max_bytes=MAX_IMAGE_BYTES)
        decoded_image = read_image(path, max_pixels=None, colour=True)
    assert decoded_image.colour is not None
    return Image.fromarray(decoded_image.colour)


def _match_training_copy(image: Image.Image, page: LatinPage) -> Image.Image:
    """Rotate and resize a source image to the training copy, and verify that it shows the same page."""
    if max(image.size) < SIZE_MATCH_FRACTION * max(page.size):
        raise UnreadablePageError(f"the image has the size {image.size}, below the training copy's {page.size}")
    distances = []
    for degrees in _ROTATION_DEGREES:
        resized_image = image.rotate(degrees, expand=True).resize(page.size, Image.Resampling.LANCZOS)
        distances.append((compute_perceptual_hash(resized_image) ^ page.perceptual_hash).bit_count())
        if distances[-1] <= MAX_HASH_DISTANCE:
            return resized_image
    raise UnreadablePageError(
        f"the image is not the training page: its perceptual hash differs in {min(distances)} bits, "
        f"and the limit is {MAX_HASH_DISTANCE}"
    )
