import json

import safetensors.torch

from mdating.inference.model_file import compute_model_checksum, load_model, save_model
from mdating.io.redaction import redact_urls
from mdating.io.safetensors_reader import read_safetensors
from tests.helpers.paths import STORED_MODELS_DIRECTORY

SECRET = "Zq7hunter2Xv"


def test_load_model_redacts_urls_stored_by_earlier_release(tmp_path):
    url = f"https://ann:{SECRET}@example.org/manifest?id=7&token={SECRET}"
    metadata, tensors = read_safetensors(STORED_MODELS_DIRECTORY / "format1-svm.safetensors")
    description = json.loads(metadata["mdating"])
    description["card"]["credit"] = url
    for reference in description["references"]:
        reference[:2] = [url, url]  # the manuscript and the file
    metadata["mdating"] = json.dumps(description)
    metadata["sha256"] = compute_model_checksum(metadata["mdating"], tensors)
    safetensors.torch.save_file(tensors, tmp_path / "old.safetensors", metadata)

    model = load_model(tmp_path / "old.safetensors", device="cpu")
    save_model(model, tmp_path / "new.safetensors")
    assert {reference.manuscript for reference in model.calibrated_pipeline.references} == {redact_urls(url)}
    assert SECRET.encode() not in (tmp_path / "new.safetensors").read_bytes()
