import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torch.utils.data import DataLoader
from torchvision.transforms import v2

from mdating.datasets import ManuscriptDataset, collate_pages
from mdating.errors import UnreadablePageError
from tests.helpers.page_files import RGB_NOISE


@pytest.fixture
def root(tmp_path, image_factory):
    image_factory("a.png", "b.png", "c.png")
    rows = ["file,not_before,not_after,manuscript", "a.png,1400,1450,A", "b.png,-200,-100,B", "c.png,1400,1450,A"]
    (tmp_path / "catalogue.csv").write_text("\n".join(rows))
    return tmp_path


@pytest.mark.parametrize(
    ("target_type", "expected"),
    [("year", [1425, -150, 1425]), ("range", [[1400, 1450], [-200, -100], [1400, 1450]]), ("class", [1, 0, 1])],
)
def test_dataset_returns_target_of_each_type(root, target_type, expected):
    dataset = ManuscriptDataset(str(root), target_type=target_type)
    assert [target.tolist() for _, target in dataset] == expected


def test_dataset_groups_pages_by_manuscript(root):
    assert ManuscriptDataset(root).groups.tolist() == [0, 1, 0]


def test_dataset_groups_regions_of_one_image(root):
    rows = ["file,date,region", 'a.png,1400,"0,0,4,4"', "b.png,1400,", 'a.png,1500,"4,4,4,4"', "c.png,1400,"]
    (root / "catalogue.csv").write_text("\n".join(rows))
    assert ManuscriptDataset(root).groups.tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize(
    ("options", "mode", "size"), [({}, "RGB", (8, 8)), ({"colour": False, "max_pixels": 16}, "L", (4, 4))]
)
def test_dataset_returns_pil_images(root, options, mode, size):
    image, _ = ManuscriptDataset(root, **options)[0]
    assert (image.mode, image.size) == (mode, size)


def test_dataset_applies_transforms_without_changing_targets(root):
    dataset = ManuscriptDataset(root, v2.ToImage(), target_transform=lambda year: year.sub_(1000))
    image, target = dataset[2]
    assert image.shape == (3, 8, 10)
    assert target == 425
    assert dataset.targets[2] == 1425


def test_dataset_undoes_catalogue_orientation(tmp_path):
    scan = ImageOps.mirror(Image.fromarray(RGB_NOISE)).transpose(Image.Transpose.ROTATE_270)
    scan.save(tmp_path / "a.png")
    (tmp_path / "catalogue.csv").write_text("file,date,rotation,mirrored\na.png,1400,90,true")
    image, _ = ManuscriptDataset(tmp_path)[0]
    np.testing.assert_array_equal(image, RGB_NOISE)


def test_dataset_warns_of_skipped_files(root):
    (root / "b.png").unlink()
    with pytest.warns(UserWarning, match="b.png: the file is missing"):
        assert len(ManuscriptDataset(root)) == 2


def test_dataset_names_unreadable_page(root):
    (root / "b.png").write_bytes(b"")
    with pytest.raises(UnreadablePageError, match=r"page 1 of b\.png: the file is empty"):
        ManuscriptDataset(root)[1]


@pytest.mark.parametrize(("name", "value"), [("target_type", "century"), ("max_pixels", 0)])
def test_dataset_rejects_invalid_option(root, name, value):
    with pytest.raises(ValueError, match=f"{name} .*{value}"):
        ManuscriptDataset(root, **{name: value})


@pytest.mark.slow
@pytest.mark.parametrize("start_method", ["forkserver", "spawn"])
def test_data_loader_worker_returns_same_batch_as_main_process(root, start_method):
    Image.fromarray(RGB_NOISE).save(root / "book.pdf", save_all=True, append_images=[Image.new("L", (20, 30))])
    with (root / "catalogue.csv").open("a") as catalogue:
        catalogue.write("\nbook.pdf,1500,1500,C")
    dataset = ManuscriptDataset(root, v2.ToImage())
    loader = DataLoader(dataset, 5, num_workers=1, collate_fn=collate_pages, multiprocessing_context=start_method)
    (batch,) = loader
    assert len(batch.images) == 5
    torch.testing.assert_close(batch, collate_pages(list(dataset)))
