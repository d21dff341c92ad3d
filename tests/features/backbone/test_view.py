"""Backbones against their own libraries, on tiny networks with random weights.

timm and transformers take seconds to import, so they are imported by fixtures and not during collection.
"""

import importlib
import json

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from mdating.corpus.pages import list_pages
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.errors import MdatingError
from mdating.features.backbone.view import BackboneView
from mdating.features.view import Batch, View
from mdating.ink.preprocessing import PreprocessingConfig, preprocess_page

pytestmark = pytest.mark.slow

CPU = torch.device("cpu")
PAGE_COUNT = 2
TILE_COUNT = 2
TILE_SIZE = 64

TRANSFORMER_CONFIG = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VISION_CONFIG = TRANSFORMER_CONFIG | {"image_size": 32, "patch_size": 8, "initializer_range": 0.3}
PROCESSOR_SIZE = {"height": 32, "width": 32}
NORMALIZATION = {"image_mean": [0.2, 0.5, 0.7], "image_std": [0.3, 0.2, 0.6]}


@pytest.fixture(scope="module")
def timm():
    return importlib.import_module("timm")


@pytest.fixture(scope="module")
def transformers():
    return importlib.import_module("transformers")


@pytest.fixture(scope="module")
def batch():
    pages = list_pages([generate_page(index / 2, index, 0, size=(420, 500)) for index in range(PAGE_COUNT)])
    preprocessing = PreprocessingConfig(binarizer="otsu")
    return Batch([preprocess_page(page, page.read(), preprocessing, device=CPU) for page in pages])


@pytest.fixture(scope="module")
def tile_images(batch):
    """The tiles that the view receives, as RGB images for the libraries' own preprocessing."""
    return [Image.fromarray(tile[0].numpy()).convert("RGB") for tile in batch.get_tiles(TILE_COUNT, TILE_SIZE)]


@pytest.fixture
def timm_network(timm, tmp_path):
    """A timm network with unusual preprocessing settings, saved in `tmp_path` with pickled weights."""
    torch.manual_seed(0)
    data_config = {
        "mean": NORMALIZATION["image_mean"],
        "std": NORMALIZATION["image_std"],
        "input_size": (3, 48, 48),
        "crop_pct": 0.9,
    }
    network = timm.create_model("test_resnet", pretrained_cfg_overlay=data_config).eval()
    timm.models._hub.save_for_hf(network, tmp_path, safe_serialization=False)
    return network


@pytest.fixture
def vit_directory(transformers, tmp_path):
    directory = tmp_path / "my_vit"
    save_vit_classifier(transformers, directory)
    return directory


def make_view(directory):
    return BackboneView(name=str(directory), tiles=TILE_COUNT, size=TILE_SIZE)


def save_vit_classifier(transformers, directory, **save_options):
    torch.manual_seed(0)
    network = transformers.ViTForImageClassification(transformers.ViTConfig(**VISION_CONFIG)).eval()
    processor = transformers.ViTImageProcessor(size=PROCESSOR_SIZE, **NORMALIZATION)
    network.save_pretrained(directory, **save_options)
    processor.save_pretrained(directory)
    return network, processor


def update_config(directory, **changes):
    path = directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def assert_matches_mean_of_tiles(page_features, tile_features):
    """Allow for the difference between resizing in Pillow and in torch, which is small beside that of two pages."""
    expected = tile_features.detach().view(PAGE_COUNT, TILE_COUNT, -1).mean(1)
    assert (page_features - expected).norm() < 0.1 * (expected[0] - expected[1]).norm()


def test_backbone_matches_timm(timm, timm_network, batch, tile_images, tmp_path):
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(timm_network))
    feature_maps = timm_network.forward_features(torch.stack([transform(image) for image in tile_images]))

    assert_matches_mean_of_tiles(make_view(tmp_path)(batch), timm_network.forward_head(feature_maps, pre_logits=True))


@pytest.mark.usefixtures("timm_network")
def test_backbone_does_not_advance_the_global_random_generator(batch, tmp_path):
    expected_state = torch.random.get_rng_state()

    make_view(tmp_path)(batch)

    assert torch.equal(torch.random.get_rng_state(), expected_state)


def test_backbone_averages_the_tokens_of_a_sharded_classifier(transformers, batch, tile_images, tmp_path):
    network, processor = save_vit_classifier(transformers, tmp_path, max_shard_size="10KB")
    assert not (tmp_path / "model.safetensors").exists()
    tokens = network.vit(**processor(tile_images, return_tensors="pt")).last_hidden_state

    assert_matches_mean_of_tiles(make_view(tmp_path)(batch), tokens.mean(1))


def test_backbone_uses_the_image_encoder_of_clip(transformers, batch, tile_images, tmp_path):
    torch.manual_seed(0)
    text_config = TRANSFORMER_CONFIG | {"vocab_size": 8, "bos_token_id": 0, "eos_token_id": 1}
    config = transformers.CLIPConfig(text_config=text_config, vision_config=VISION_CONFIG)
    network = transformers.CLIPModel(config).eval()
    processor = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32, **NORMALIZATION)
    network.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    expected = network.vision_model(**processor(tile_images, return_tensors="pt")).pooler_output

    assert_matches_mean_of_tiles(make_view(tmp_path)(batch), expected)


def test_backbone_uses_the_encoder_of_a_text_recognizer(transformers, batch, tile_images, tmp_path):
    torch.manual_seed(0)
    encoder_config = transformers.ViTConfig(**VISION_CONFIG)
    decoder_config = transformers.TrOCRConfig(
        vocab_size=8, d_model=16, decoder_layers=1, decoder_attention_heads=2, decoder_ffn_dim=16
    )
    config = transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(encoder_config, decoder_config)
    network = transformers.VisionEncoderDecoderModel(config).eval()
    processor = transformers.ViTImageProcessor(size=PROCESSOR_SIZE)
    network.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    expected = network.encoder(**processor(tile_images, return_tensors="pt")).pooler_output

    assert_matches_mean_of_tiles(make_view(tmp_path)(batch), expected)


def test_backbone_disables_the_random_masking_of_a_masked_autoencoder(transformers, batch, tmp_path):
    torch.manual_seed(0)
    transformers.ViTMAEModel(transformers.ViTMAEConfig(**VISION_CONFIG)).save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size=PROCESSOR_SIZE).save_pretrained(tmp_path)
    view = make_view(tmp_path)

    assert torch.allclose(view(batch), view(batch), atol=1e-5)


def test_backbone_serializes_no_local_path(vit_directory):
    update_config(vit_directory, _name_or_path="/home/ann/checkpoint")
    view = make_view(vit_directory)

    assert view.to_dict()["name"] == "my_vit"
    assert b"/home/ann" not in view.export_weights()


def test_clone_with_weights_does_not_need_the_directory(vit_directory, batch):
    view = make_view(vit_directory)
    expected = view(batch)
    settings = view.to_dict()
    vit_directory.rename(vit_directory.with_name("moved"))

    restored_view = View.build(settings).clone_with_weights(view.export_weights())

    assert torch.equal(restored_view(batch), expected)


def test_signature_is_independent_of_the_directory(vit_directory):
    expected = make_view(vit_directory).signature(CPU)

    moved_directory = vit_directory.rename(vit_directory.with_name("moved"))

    assert make_view(moved_directory).signature(CPU) == expected


def test_signature_depends_on_the_preprocessing(transformers, vit_directory):
    original_signature = make_view(vit_directory).signature(CPU)

    transformers.ViTImageProcessor(size=PROCESSOR_SIZE).save_pretrained(vit_directory)

    assert make_view(vit_directory).signature(CPU) != original_signature


def test_signature_requires_a_name():
    with pytest.raises(MdatingError, match=r"requires features\.backbone\.name"):
        BackboneView().signature(CPU)


def require_custom_code(directory):
    update_config(directory, model_type="custom", auto_map={"AutoModel": "custom.CustomModel"})


def pickle_weights_with_other_object(directory):
    weights_path = directory / "model.safetensors"
    torch.save(load_file(weights_path) | {"other": range(3)}, directory / "pytorch_model.bin")
    weights_path.unlink()


@pytest.mark.parametrize(
    ("corrupt_directory", "expected_cause"),
    [
        (require_custom_code, "never run"),
        (pickle_weights_with_other_object, "objects other than tensors"),
        (lambda directory: update_config(directory, num_hidden_layers=2), "missing from the weights file"),
        (lambda directory: (directory / "config.json").write_text("{"), "Expecting property name"),
        (lambda directory: (directory / "config.json").unlink(), "config.json is missing"),
        (lambda directory: (directory / "preprocessor_config.json").unlink(), "preprocessor_config.json is missing"),
        (lambda directory: (directory / "model.safetensors").write_bytes(b"\0" * 20), "header"),
    ],
)
def test_backbone_names_the_directory_and_the_cause_of_an_error(
    corrupt_directory, expected_cause, vit_directory, batch
):
    (vit_directory / "custom.py").write_text("raise SystemExit('The custom code of the model was run.')")
    corrupt_directory(vit_directory)

    with pytest.raises(MdatingError, match=f"my_vit: .*{expected_cause}"):
        make_view(vit_directory)(batch)
