import io
import uuid

import pytest

from mdating.errors import MdatingError
from mdating.workbench.drops import Drop
from mdating.workbench.uploads import UploadStore
from tests.helpers.workbench import add_page, format_alto, make_noise_image, write_noise_image

BOX = (4, 8, 30, 40)
ALTO = format_alto((48, 64), BOX).encode()


@pytest.fixture
def send_drop(service, tmp_path):
    """A function that sends the contents of files by name, or a seed for an image, and returns the messages."""
    service.worker.set_paused(is_paused=True)
    uploads = UploadStore(service.database.directory)
    uploads.directory.mkdir()

    def send_files(content_by_name):
        drop = Drop(service, uploads, uuid.uuid4().hex)
        for name, content in content_by_name.items():
            staged_path = tmp_path / f"{uuid.uuid4().hex}.{name.rpartition('.')[2]}"
            staged_path.write_bytes(content if isinstance(content, bytes) else encode_noise_image(content))
            drop.add_file(staged_path, name, is_single_file=False)
        return drop.finish_uploads()

    return send_files


def encode_noise_image(seed):
    stream = io.BytesIO()
    make_noise_image(seed).save(stream, "PNG")
    return stream.getvalue()


def read_region_boxes(service):
    pages = map(service.pages.get_page, service.entries.list_entries())
    return [[region.box for region in page.read_text_regions((48, 64)) or []] for page in pages]


@pytest.mark.parametrize(
    "regions_name",
    ["ms/img/f1.xml", "ms/img/f1.png.xml", "ms/img/page/f1.xml", "ms/img/f1.checked.xml", "ms/alto/f1.xml"],
)
def test_drop_attaches_regions_file_to_its_image(regions_name, send_drop, service):
    send_drop({regions_name: ALTO, "ms/img/f1.png": 1, "ms/img/f2.png": 2, "other/f1.png": 3})
    assert read_region_boxes(service) == [[BOX], [], []]


def test_drop_attaches_regions_file_to_the_image_that_it_names(send_drop, service):
    reference = b"<sourceImageInformation><fileName>f2.png</fileName></sourceImageInformation></Description>"
    send_drop({"0001.alto": ALTO.replace(b"</Description>", reference), "f1.png": 1, "f2.png": 2})
    assert read_region_boxes(service) == [[], [BOX]]


def test_drop_attaches_regions_file_without_writing_to_user_directory(send_drop, service, tmp_path):
    path = write_noise_image(tmp_path / "book" / "f1.png", seed=1)
    add_page(service, path)
    assert send_drop({"f1.xml": ALTO}) == ["Text regions were read from 1 ALTO or PAGE file."]
    service.add_input(str(path))
    assert read_region_boxes(service) == [[BOX]]
    assert list(path.parent.iterdir()) == [path]


def test_drop_reports_regions_file_of_ambiguous_name(send_drop, service):
    send_drop({"a/f1.png": 1, "b/f1.png": 2})
    (message,) = send_drop({"f1.xml": ALTO})
    assert "No single image is named like f1.xml" in message
    assert read_region_boxes(service) == [[], []]


def test_drop_reports_other_xml_file(send_drop):
    (message,) = send_drop({"mets.xml": b"<mets/>"})
    assert message.startswith("Nothing was added from mets.xml")


def test_drop_completes_volume_of_interrupted_drop(send_drop, service):
    send_drop({"images/f2.png": 2})
    messages = send_drop({"images/f1.png": 1, "images/f2.png": 2, "images/f3.png": 3})
    assert messages == ["2 pages added. Already in the workbench: 1 page."]
    assert service.volumes.count_pages() == {"images": 3}


def test_drop_keeps_directories_apart_that_share_a_colour_chart(send_drop, service):
    send_drop({"images/chart.png": 0, "images/f1.png": 1})
    send_drop({"images/chart.png": 0, "images/f1.png": 2})
    assert service.volumes.count_pages() == {"images": 2, "images (2)": 1}


def test_drop_does_not_keep_invalid_model(send_drop, service):
    with pytest.raises(MdatingError, match=r"^weights\.pt is not a model file"):
        send_drop({"weights.pt": b"not a model"})
    assert list(service.database.directory.glob("uploads/*/*")) == []
