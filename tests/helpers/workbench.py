"""Helpers for tests of the workbench that need no browser."""

import csv
import hashlib
import io
import time

import numpy as np
from PIL import Image

from mdating.workbench.repositories.table_rows import TableRowRepository
from tests.helpers.paths import STORED_MODELS_DIRECTORY

# Both were trained on generated pages, so they give those the status "ok".
SCRIPT_MODEL_PATH = STORED_MODELS_DIRECTORY / "format2-script.safetensors"
SVM_MODEL_PATH = STORED_MODELS_DIRECTORY / "format1-svm.safetensors"
_PREDICTION_TIMEOUT_SECONDS = 120
_POLL_INTERVAL_SECONDS = 0.02


def wait_for_predictions(service):
    """Wait until no entry is pending, and return the rows of the page table that are not removed."""
    table_rows = TableRowRepository(service.database)
    wait_until(lambda: not table_rows.get_progress(service.active_model.checksum).pending_count)
    return [row for row in table_rows.list_rows(service.active_model.checksum) if not row["is_removed"]]


def wait_until(condition):
    """Wait until a function returns a truthy value, and return that."""
    deadline = time.monotonic() + _PREDICTION_TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "The condition is still false."
        time.sleep(_POLL_INTERVAL_SECONDS)
    return result


def add_page(service, path):
    """Add a file of one page to a workbench, and return its entry."""
    (entry_id,) = service.add_input(str(path)).page_ids
    return service.entries.get_entry(entry_id)


def write_volume(directory, page_images):
    """Create `directory` with the first three images as f1.jpg, f2.jpg and f10.jpg, and return it."""
    directory.mkdir()
    for folio_number, image in zip((1, 2, 10), page_images, strict=False):
        image.save(directory / f"f{folio_number}.jpg")
    return directory


def parse_csv_bytes(content):
    """Parse an exported CSV file into a dict for each row."""
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def make_noise_image(seed):
    """Make a small image whose pixels depend only on `seed`, for tests in which the date does not matter."""
    pixels = np.frombuffer(hashlib.shake_128(str(seed).encode()).digest(64 * 48), np.uint8)
    return Image.fromarray(pixels.reshape(64, 48))


def write_noise_image(path, seed):
    """Write `make_noise_image(seed)` in the format of the suffix of `path`, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    make_noise_image(seed).save(path)
    return path


def format_alto(image_size, box):
    """Format an ALTO file with one line of text in the box (left, top, width, height)."""
    position = 'HPOS="{}" VPOS="{}" WIDTH="{}" HEIGHT="{}"'.format(*box)
    return (
        '<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#">'
        "<Description><MeasurementUnit>pixel</MeasurementUnit></Description>"
        f'<Layout><Page WIDTH="{image_size[0]}" HEIGHT="{image_size[1]}"><PrintSpace>'
        f'<TextBlock ID="block" {position}><TextLine {position}/></TextBlock>'
        "</PrintSpace></Page></Layout></alto>"
    )
