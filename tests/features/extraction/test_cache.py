import errno
import os
from pathlib import Path

import numpy as np
import pytest

from mdating.features.extraction.cache import FeatureCache


@pytest.fixture
def cache(tmp_path):
    return FeatureCache(tmp_path)


@pytest.fixture
def entry_path(cache):
    """The file of the entry `key1`."""
    cache.save_array("key1", np.arange(3.0))
    (path,) = cache.directory.rglob("*.npy")
    return path


@pytest.mark.usefixtures("entry_path")
def test_load_array_returns_the_saved_array(cache):
    assert cache.load_array("key1").tolist() == [0, 1, 2]


def test_load_array_rejects_an_entry_copied_from_another_key(cache, entry_path):
    entry_path.with_stem("key2").write_bytes(entry_path.read_bytes())

    assert cache.load_array("key2") is None


def test_load_array_rejects_any_corrupted_byte(cache, entry_path):
    original_content = entry_path.read_bytes()
    for index in range(len(original_content)):
        corrupted_content = bytearray(original_content)
        corrupted_content[index] ^= 1
        entry_path.write_bytes(corrupted_content)

        assert cache.load_array("key1") is None


def test_feature_cache_ignores_a_directory_that_cannot_be_created(tmp_path):
    (tmp_path / "file").touch()
    cache = FeatureCache(tmp_path / "file" / "cache")

    with cache.acquire_lock("key", blocking=True) as should_proceed:
        cache.save_array("key", np.zeros(1))

    assert should_proceed
    assert cache.load_array("key") is None


def test_save_array_on_a_full_disk_leaves_no_file(cache, tmp_path, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", raise_disk_full)

    cache.save_array("key", np.zeros(1))

    assert cache.load_array("key") is None
    assert not any(path.is_file() for path in tmp_path.rglob("*"))
