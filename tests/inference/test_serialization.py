import json
from dataclasses import fields

import numpy as np
import pytest

from mdating.inference.explanation import OutlierPart
from mdating.inference.remarks import Remark, RemarkKind
from mdating.inference.results import Dating, ReferencePage
from mdating.inference.serialization import deserialize_result, serialize_result
from mdating.inference.volumes.pooling import pool_pages
from mdating.ink.page_transform import PageTransform
from tests.helpers.paths import TEST_DATA_DIRECTORY
from tests.helpers.synthetic_datings import make_dating, make_two_hand_dating

# mdating 0.1 wrote this file. It must never be regenerated.
LEGACY_RESULTS = json.loads((TEST_DATA_DIRECTORY / "serialization" / "results-0.1.json").read_text("utf-8"))


def round_trip(value):
    return deserialize_result(json.loads(json.dumps(serialize_result(value))))


def test_deserialize_result_loads_every_field_of_legacy_dating():
    dating, _ = deserialize_result(LEGACY_RESULTS["prediction"])
    reference = ReferencePage(
        "Lat. 1",
        "lat1/1.jpg",
        2,
        1301,
        1350,
        pixel_hash="0123abcd",
        shelfmark="MS Lat. 1",
        holder="Bibliothèque de Genève",
        link="https://example.org/lat1",
    )
    remarks = (
        Remark(RemarkKind.MAY_BE_EARLIER),
        Remark(RemarkKind.TRAINING_PAGE),
        Remark.from_message("the server gave only a reduced image"),
    )
    assert dating == Dating(
        "Genève/f. 1r.jpg",
        3,
        "ok",
        1331,
        1267,
        1401,
        remarks=remarks,
        nearest=(reference,),
        rotation=90,
        mirrored=True,
        region="r1",
        box=(10, 20, 300, 400),
    )
    assert dating.distribution.edges.tolist() == np.arange(1200.5, 1501, 50).tolist()
    assert dating.distribution.probabilities.tolist() == [0.05, 0.15, 0.5, 0.2, 0.05, 0.05]
    assert dating.writer_embedding.tolist() == [0.5, -0.25]


def test_deserialize_result_loads_every_field_of_legacy_explanation():
    _, explanation = deserialize_result(LEGACY_RESULTS["prediction"])
    assert np.array_equal(explanation.ink, np.eye(3, 4, dtype=bool))
    assert explanation.box == (0.1, 0.2, 0.8, 0.9)
    assert explanation.parts == (OutlierPart((0.1, 0.2, 0.45, 0.55), -75.5),)
    assert explanation.parts[0].year_offset == -75.5
    assert explanation.transform == PageTransform(90, True, tilt=1.5, keystone=(0.01, -0.02), aspect_ratio=0.75)


def test_deserialize_result_preserves_text_of_legacy_notes():
    stored_pages = LEGACY_RESULTS["flagged_pages"] + LEGACY_RESULTS["volume_pages"]
    assert [dating.note for dating in deserialize_result(stored_pages)] == [
        page["Dating"]["note"] for page in stored_pages
    ]


def test_deserialize_result_recovers_remarks_of_legacy_unfamiliar_pages():
    foreign_page, few_letters_page, novel_page, _ = deserialize_result(LEGACY_RESULTS["flagged_pages"])
    assert foreign_page.remarks == (Remark(RemarkKind.FOREIGN_SCRIPT, "Hebrew script"),)
    assert few_letters_page.remarks == (Remark(RemarkKind.TOO_FEW_LETTERS),)
    assert novel_page.remarks == (Remark(RemarkKind.NOVEL_WRITING), Remark(RemarkKind.MAY_BE_LATER))


def test_legacy_results_pool_to_legacy_date():
    volume = pool_pages(deserialize_result(LEGACY_RESULTS["volume_pages"]))
    assert volume.date.to_row() == LEGACY_RESULTS["pooled_date"]


def test_legacy_remark_counts_toward_pooled_majority():
    _, legacy_page, _ = deserialize_result(LEGACY_RESULTS["volume_pages"])
    remark = Remark(RemarkKind.MAY_BE_EARLIER)
    volume = pool_pages([legacy_page, make_dating(1300).with_remark(remark), make_dating(1300)])
    assert volume.date.remarks == (remark,)


def test_serialize_result_writes_legacy_schema():
    stored_dating, stored_explanation = serialize_result(deserialize_result(LEGACY_RESULTS["prediction"]))
    legacy_dating, legacy_explanation = LEGACY_RESULTS["prediction"]
    assert stored_dating["Dating"].keys() == legacy_dating["Dating"].keys() | {"remarks", "bounds", "parts"}
    assert stored_dating["Dating"]["nearest"] == legacy_dating["Dating"]["nearest"]
    assert stored_explanation["Evidence"].keys() == legacy_explanation["Evidence"].keys()
    assert stored_explanation["Evidence"]["pose"] == legacy_explanation["Evidence"]["pose"]


def test_serialize_result_stores_every_field_of_every_record_type():
    dating, explanation = deserialize_result(LEGACY_RESULTS["prediction"])
    records = [dating, dating.distribution, dating.nearest[0], dating.remarks[0], explanation, explanation.transform]
    for record in records:
        (stored_fields,) = serialize_result(record).values()
        assert len(stored_fields) == len(fields(record)), type(record)


@pytest.mark.parametrize("kind", RemarkKind)
def test_round_trip_preserves_remark(kind):
    dating = make_dating(1300).with_remark(Remark(kind, "first; second"))
    restored = round_trip(dating)
    assert restored == dating
    assert restored.remarks[0].kind is kind


def test_round_trip_converts_values_nested_in_dict():
    assert round_trip({1: [np.float32(0.5), None]}) == {1: (0.5, None)}


def test_serialize_result_round_trips_parts_and_bounds():
    dating = make_two_hand_dating().truncate_to_bounds(1000, None)
    assert deserialize_result(json.loads(json.dumps(serialize_result(dating)))) == dating
