import PIL.Image
import pytest
import torch
import yaml
from torchvision import tv_tensors
from torchvision.transforms.v2.functional import pil_to_tensor

from mdating.corpus.pages import list_pages
from mdating.ink.preprocessing import PreprocessingConfig, preprocess_page
from mdating.ink.thresholds import otsu
from mdating.transforms import PreprocessPage
from tests.helpers.paths import REPOSITORY_ROOT


@pytest.fixture(scope="module")
def preprocessed_grey(page_image):
    """The page as the default training config preprocesses it, uint8 (1, H, W)."""
    settings = yaml.safe_load((REPOSITORY_ROOT / "conf/config.yaml").read_text())["ink"]
    (page,) = list_pages(page_image)
    return preprocess_page(page, page.read(), PreprocessingConfig(**settings), device=torch.device("cpu")).grey[0]


def test_preprocess_page_matches_pipeline_for_pil_image(page_image, preprocessed_grey):
    assert torch.equal(pil_to_tensor(PreprocessPage()(page_image)), preprocessed_grey)


def test_preprocess_page_keeps_type_and_dtype_of_tensor(page_image, preprocessed_grey):
    grey = PreprocessPage()(tv_tensors.Image(pil_to_tensor(page_image) / 255))

    assert type(grey) is tv_tensors.Image
    torch.testing.assert_close(grey, preprocessed_grey / 255)


@pytest.mark.parametrize("degrees", [0, 90, 6, 175])
def test_preprocess_page_moves_mask_with_image(degrees, page_image):
    image = page_image.rotate(degrees, PIL.Image.Resampling.BICUBIC, expand=True, fillcolor=(200, 190, 170))
    labels = tv_tensors.Mask(pil_to_tensor(image.convert("L"))[0].long() + 2**40)

    grey, labels, second_image = PreprocessPage()(image, labels, image.copy())

    assert type(labels) is tv_tensors.Mask
    assert labels.shape == (grey.height, grey.width)
    assert torch.equal(pil_to_tensor(second_image.convert("L"))[0].long(), labels - 2**40)
    # The correlation with the image is highest without a shift.
    grey = pil_to_tensor(grey)[0].double()
    correlations = {}
    for shift in [(0, 0), (0, 1), (0, -1), (1, 0), (-1, 0)]:
        pixels = torch.stack([grey, labels.double().roll(shift, (0, 1))]).flatten(1)
        correlations[shift] = pixels.corrcoef()[0, 1]
    assert max(correlations, key=correlations.get) == (0, 0)
    assert correlations[0, 0] > 0.9


def test_preprocess_page_pads_batch_with_background(page_image, preprocessed_grey):
    pixels = pil_to_tensor(page_image)
    upper_half = pixels.clone()
    upper_half[:, 240:] = pixels.flatten(1).median(1).values[:, None, None]
    images = torch.stack([pixels, upper_half])

    grey, masks = PreprocessPage()(images, tv_tensors.Mask(torch.ones(2, 480, 400, dtype=torch.bool)))

    assert torch.equal(grey[0, 0][masks[0]], preprocessed_grey.flatten())
    assert 0.2 < masks[1].float().mean() < 0.8
    assert not otsu(grey)[1, 0][~masks[1]].any()


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (200, 150)])
def test_preprocess_page_only_converts_blank_page_to_grey(size):
    image = torch.full((3, *size), 200, dtype=torch.uint8)

    assert torch.equal(PreprocessPage()(image), image[:1])


def test_preprocess_page_without_rescaling_keeps_size_of_whole_page(page_image):
    assert PreprocessPage(line_pitch=None, extent="page")(page_image).size == pytest.approx(page_image.size, rel=0.05)
