import numpy as np
import pytest

from mdating.corpus.validation import validate_corpus
from mdating.errors import MdatingError
from tests.helpers.catalogues import load_with_catalogue

BOX_CATALOGUE = 'file,date,region\nms/a.png,1300,\nms/a.png,1350,"0,0,4,3"\nms/a.png,1700,2 1 3 4\n'


def test_load_corpus_reads_each_region_with_its_own_date(corpus_root):
    whole_page, *boxes = load_with_catalogue(corpus_root, BOX_CATALOGUE).entries
    assert [entry.dates.not_before for entry in boxes] == [1350, 1700]
    np.testing.assert_array_equal(boxes[1].page.read().grey, whole_page.page.read().grey[1:5, 2:5])


def test_validate_corpus_groups_regions_of_one_image_without_reporting_duplicates(corpus_root):
    validation = validate_corpus(load_with_catalogue(corpus_root, BOX_CATALOGUE))
    assert (validation.page_count, validation.group_count, validation.duplicate_groups) == (3, 1, [])


def test_load_corpus_reads_image_size(corpus_root):
    (entry,) = load_with_catalogue(corpus_root, "file,date,box,image_size\nms/a.png,1300,1 2 30 40,200x300").entries
    assert (entry.page.region.box, entry.page.region.reference_size) == ((1, 2, 30, 40), (200, 300))


def test_load_corpus_keeps_region_column_without_coordinates_as_text(corpus_root):
    (entry,) = load_with_catalogue(corpus_root, "file,date,region,box\nms/a.png,1300,Flanders,12").entries
    assert entry.page.region is None
    assert entry.columns["region"] == "Flanders"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (",", None),
        (",FALSE", None),
        ("NA,NaN", None),
        ("0,", (0, False)),
        ("90.0,False", (90, False)),
        ("270°,TRUE", (270, True)),
        (",yes", (0, True)),
    ],
)
def test_load_corpus_reads_orientation(corpus_root, cells, expected):
    (entry,) = load_with_catalogue(corpus_root, f"file,date,rotation,mirrored\nms/a.png,1300,{cells}").entries
    assert entry.page.orientation == expected


@pytest.mark.parametrize(
    ("cells", "expected_message"),
    [
        ("1 2 3,,,", "region must be X,Y,W,H"),
        ("1 2 3 4,large,,", "image_size must be W,H"),
        (",,45,", "rotation must be 0, 90, 180 or 270"),
        (",,,maybe", "mirrored must be true or false"),
        (",,,\nms/a.png,1300,,,90,", "different orientation in row 2"),
        ("1 2 3 4,,,\nms/a.png,1400,1 2 3 4,,,", "but 1300 in row 2"),
    ],
)
def test_load_corpus_rejects_invalid_geometry(corpus_root, cells, expected_message):
    with pytest.raises(MdatingError, match=expected_message):
        load_with_catalogue(corpus_root, f"file,date,region,image_size,rotation,mirrored\nms/a.png,1300,{cells}")
