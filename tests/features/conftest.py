import numpy as np
import pytest

from mdating.corpus.pages import list_pages
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.ink.preprocessing import PreprocessingConfig
from mdating.runtime.devices import IS_GPU_BY_DEVICE_TYPE


@pytest.fixture(params=["cpu_code_paths", "gpu_code_paths"])
def cpu_and_gpu_code_paths(request, monkeypatch):
    """Run a test with the CPU code paths and with the GPU code paths, regardless of the actual device."""
    for device_type in IS_GPU_BY_DEVICE_TYPE:
        monkeypatch.setitem(IS_GPU_BY_DEVICE_TYPE, device_type, request.param == "gpu_code_paths")


@pytest.fixture(scope="session")
def grey_page():
    """A generated page, as a uint8 array."""
    return np.array(generate_page(0.3, 1, 0).convert("L"))


@pytest.fixture(scope="session")
def grey_patch(grey_page):
    """A patch of the text of `grey_page`, whose height and width differ and are not powers of two."""
    return grey_page[200:293, 150:270].copy()


@pytest.fixture(scope="session")
def pages():
    """Four generated pages of different sizes."""
    images = [generate_page(index / 4, index, 0, size=(420 + 60 * index, 500 - 30 * index)) for index in range(4)]
    return list_pages(images)


@pytest.fixture(scope="session")
def blank_page():
    return list_pages([np.full((90, 90), 200, np.uint8)])[0]


@pytest.fixture(scope="session")
def preprocessing():
    """Preprocessing that crops to the text area and rescales it."""
    return PreprocessingConfig(binarizer="sauvola", extent="text", line_pitch=32)
