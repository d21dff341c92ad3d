import importlib
import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests.helpers.training import run_training

# The pytest-xdist workers share the cores, so each subprocess gets one OpenMP thread.
os.environ.setdefault("OMP_NUM_THREADS", "1")
settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """Each device, with `meta` as the default so that a tensor created without `device=` fails."""
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("CUDA is not available")
    # kornia creates constant tensors on import, and those must not be on `meta`.
    importlib.import_module("kornia")
    with torch.device("meta"):
        yield torch.device(request.param)


@pytest.fixture(scope="session")
def real_data_directory():
    """The directory of real pages that `MDATING_TEST_DATA` names."""
    if "MDATING_TEST_DATA" not in os.environ:
        pytest.skip("MDATING_TEST_DATA is not set")
    return Path(os.environ["MDATING_TEST_DATA"])


@pytest.fixture(scope="session", autouse=True)
def isolated_user_directories(tmp_path_factory):
    """Redirect the user's cache and data directories to temporary ones. The Hugging Face cache stays shared."""
    from huggingface_hub.constants import HF_HUB_CACHE

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("HF_HUB_CACHE", HF_HUB_CACHE)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        monkeypatch.setattr("platformdirs.user_data_path", lambda name: tmp_path_factory.mktemp("data") / name)
        yield


@pytest.fixture(scope="session")
def corpus_directory(tmp_path_factory):
    """Twelve generated manuscripts of two pages, in a directory whose name Hydra's override grammar rejects."""
    from mdating.corpus.synthetic.sample import write_sample

    return write_sample(tmp_path_factory.mktemp("corpus") / "Genève (1), 1300_1325", manuscript_count=12)


@pytest.fixture(scope="session")
def recommended_run_directory(corpus_directory, tmp_path_factory):
    """The run directory of the recommended model, trained on `corpus_directory`."""
    run_directory = tmp_path_factory.mktemp("recommended")
    run_training(run_directory, f"data.root={corpus_directory}")
    return run_directory
