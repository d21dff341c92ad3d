import json

from mdating.corpus.pages.iiif import Canvas

# A canvas exactly as existing workbench databases and IIIF caches store it.
STORED_JSON = (
    '{"service": "https://example.org/a", "url": "https://example.org/a.jpg", "version": 2, "size": [40, 60], '
    '"region": "1,2,3,4", "rotation": "90", "least_side": 30, "fault": "no image", "label": "fol. 1r"}'
)


def test_from_stored_dict_maps_stored_keys_to_attributes():
    canvas = Canvas.from_stored_dict(json.loads(STORED_JSON))
    assert vars(canvas) == {
        "service_url": "https://example.org/a",
        "image_url": "https://example.org/a.jpg",
        "api_version": 2,
        "image_size": (40, 60),
        "region": "1,2,3,4",
        "rotation": "90",
        "min_long_edge": 30,
        "error_message": "no image",
        "label": "fol. 1r",
    }


def test_to_stored_dict_reproduces_stored_json():
    canvas = Canvas.from_stored_dict(json.loads(STORED_JSON))
    assert json.dumps(canvas.to_stored_dict()) == STORED_JSON


def test_to_stored_dict_removes_credentials():
    canvas = Canvas(image_url="https://ann:hunter2@example.org/a.jpg")
    assert canvas.to_stored_dict()["url"] == "https://example.org/a.jpg"
