import io
import json
import sys
import zipfile
from unittest.mock import Mock

import pytest
import safetensors.torch
import torch

from mdating.errors import MdatingError
from mdating.features.backbone.archive import create_archive
from tests.helpers.git_lfs import LFS_POINTER

MAIN_COMMIT = "a" * 40
TAGGED_COMMIT = "b" * 40


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """An offline Hub cache with two commits of owner/name. They have only the less preferred of alternative files."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", Mock(side_effect=ConnectionError))
    repository_directory = tmp_path / "models--owner--name"
    (repository_directory / "refs").mkdir(parents=True)
    for index, (reference, commit) in enumerate([("main", MAIN_COMMIT), ("v1", TAGGED_COMMIT)]):
        (repository_directory / "refs" / reference).write_text(commit)
        snapshot_directory = repository_directory / "snapshots" / commit
        snapshot_directory.mkdir(parents=True)
        (snapshot_directory / "config.json").write_text(json.dumps({"model_type": "vit"}))
        (snapshot_directory / "processor_config.json").write_text("{}")
        torch.save({"weight": torch.tensor([index])}, snapshot_directory / "pytorch_model.bin")


@pytest.mark.usefixtures("hub_cache")
@pytest.mark.parametrize(("revision", "expected_weight"), [(None, 0), ("v1", 1), (TAGGED_COMMIT, 1)])
def test_create_archive_reads_revision_from_offline_cache(revision, expected_weight):
    with zipfile.ZipFile(io.BytesIO(create_archive("owner/name", revision=revision))) as archive:
        assert safetensors.torch.load(archive.read("model.safetensors"))["weight"].item() == expected_weight


@pytest.mark.usefixtures("hub_cache")
def test_create_archive_does_not_substitute_another_revision():
    with pytest.raises(MdatingError, match="at revision v2"):
        create_archive("owner/name", revision="v2")


def test_create_archive_rejects_revision_of_directory(tmp_path):
    with pytest.raises(MdatingError, match=r"revision must be null .* got 'v1'"):
        create_archive(str(tmp_path), revision="v1")


@pytest.mark.parametrize("file_name", ["model.safetensors", "pytorch_model.bin", "shard-1.safetensors"])
def test_create_archive_rejects_lfs_pointer(tmp_path, file_name):
    (tmp_path / "config.json").write_text(json.dumps({"architecture": "resnet18"}))
    (tmp_path / file_name).write_text(LFS_POINTER)
    if file_name.startswith("shard"):
        (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {"weight": file_name}}))
    with pytest.raises(MdatingError, match=f"{file_name} is a Git LFS pointer.*git lfs pull"):
        create_archive(str(tmp_path))


@pytest.mark.slow
def test_create_archive_rejects_an_unknown_timm_name():
    with pytest.raises(MdatingError, match=r"must be a directory, a timm model name.*got 'resnet19'"):
        create_archive("resnet19")


def test_create_archive_rejects_a_missing_directory():
    with pytest.raises(MdatingError, match=r"directory \./missing does not exist"):
        create_archive("./missing")


def test_create_archive_names_the_extra_of_a_missing_library(monkeypatch):
    monkeypatch.setitem(sys.modules, "timm.models", None)

    with pytest.raises(MdatingError, match=r"pip install 'mdating\[timm\]'"):
        create_archive("resnet18")
