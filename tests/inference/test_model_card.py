import json
from dataclasses import replace

import pytest
from safetensors import safe_open

from mdating.inference.model_card import BaseModelInfo, ModelCard
from mdating.inference.model_file import SHIPPED_MODEL_PATH
from tests.helpers.model_cards import make_model_card
from tests.helpers.paths import STORED_MODELS_DIRECTORY

MODEL_PATHS = [SHIPPED_MODEL_PATH, *sorted(STORED_MODELS_DIRECTORY.glob("*.safetensors"))]


def read_stored_card(model_path):
    with safe_open(model_path, framework="numpy") as model_file:
        return json.loads(model_file.metadata()["mdating"])["card"]


def round_trip_card(card):
    return ModelCard.from_dict(json.loads(json.dumps(card.to_dict())))


@pytest.mark.parametrize("model_path", MODEL_PATHS, ids=lambda path: path.stem)
def test_model_card_round_trip_reproduces_stored_json(model_path):
    stored_card = read_stored_card(model_path)

    assert json.dumps(ModelCard.from_dict(stored_card).to_dict()) == json.dumps(stored_card)


def test_model_card_round_trip_keeps_base():
    card = make_model_card(base=BaseModelInfo("latin", "latin-wide", 985, 0.95))

    assert round_trip_card(card).base == card.base


def test_model_card_round_trip_keeps_calendar():
    assert round_trip_card(make_model_card(hijri=False)).hijri is False


def test_model_card_round_trip_keeps_unknown_keys():
    stored_card = make_model_card().to_dict() | {"doi": "10.1000/182"}

    assert ModelCard.from_dict(stored_card).to_dict() == stored_card


def test_model_card_from_dict_fills_fields_that_format_1_lacks():
    card = ModelCard.from_dict(read_stored_card(STORED_MODELS_DIRECTORY / "format1-svm.safetensors"))

    assert (card.base, card.sources, card.known_scripts, card.metrics.bias) == (None, (), (), None)


def test_model_card_to_dict_writes_absent_key_once_it_has_a_value():
    card = ModelCard.from_dict(read_stored_card(STORED_MODELS_DIRECTORY / "format1-svm.safetensors"))

    assert replace(card, known_scripts=("Latin",)).to_dict()["writing"] == ["Latin"]


def test_model_card_from_dict_rejects_missing_key():
    stored_card = make_model_card().to_dict()
    del stored_card["measures"]

    with pytest.raises(KeyError, match="measures"):
        ModelCard.from_dict(stored_card)


def test_model_card_is_mapping_of_plain_values():
    stored_card = read_stored_card(SHIPPED_MODEL_PATH)

    card = ModelCard.from_dict(stored_card)

    assert dict(card) == stored_card
    assert card["measures"]["mae"] == card.metrics.mae
    assert card.get("pages") == card.page_count
    assert card.get("hijri", "absent") == "absent"
