import pytest

from mdating.corpus.calendars import DateRange
from mdating.corpus.labels.entries import SkippedPage
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.corpus.validation import CenturySummary, DateInterpretation, validate_corpus
from tests.helpers.catalogues import load_corpus_with_defects, load_hijri_corpus, load_with_catalogue, load_with_rows
from tests.helpers.page_copies import copy_page


@pytest.fixture
def validation(tmp_path, image_factory):
    return validate_corpus(load_corpus_with_defects(tmp_path, image_factory))


def test_validate_corpus_counts_only_readable_pages(validation):
    assert validation.page_count == 4
    assert validation.manuscript_count == 3


def test_validate_corpus_groups_manuscripts_that_share_an_image(validation):
    assert validation.group_count == 2


def test_validate_corpus_marks_two_groups_as_insufficient(validation):
    assert not validation.is_sufficient


def test_validate_corpus_summarizes_centuries(validation):
    assert validation.centuries == [
        CenturySummary("5th century BCE", page_count=1, manuscript_count=1),
        CenturySummary("14th century", page_count=2, manuscript_count=1),
        CenturySummary("15th century", page_count=1, manuscript_count=1),
    ]


def test_validate_corpus_lists_date_texts_chronologically(validation):
    assert validation.date_interpretations[:2] == [
        DateInterpretation("410 BC", DateRange(-410, -410), page_count=1),
        DateInterpretation("s. XIV", DateRange(1301, 1400), page_count=2),
    ]


def test_validate_corpus_detects_duplicates_with_conflicting_dates(validation):
    (duplicate_group,) = validation.duplicate_groups
    assert duplicate_group.has_conflicting_dates


def test_validate_corpus_reports_unreadable_pages(validation):
    assert validation.unreadable_pages == [SkippedPage("empty.png", 1, "the file is empty")]


@pytest.mark.parametrize(
    ("manuscript_count", "writer_count", "year_count", "expected_sufficient", "expected_warning"),
    [(30, 30, 2, True, False), (5, 5, 2, True, True), (6, 4, 2, False, False), (30, 30, 1, False, False)],
)
def test_validate_corpus_requires_enough_groups_and_dates(
    tmp_path, image_factory, manuscript_count, writer_count, year_count, expected_sufficient, expected_warning
):
    corpus = load_hijri_corpus(
        tmp_path, image_factory, manuscript_count=manuscript_count, writer_count=writer_count, year_count=year_count
    )
    validation = validate_corpus(corpus)
    assert validation.group_count == writer_count
    assert validation.is_sufficient == expected_sufficient
    assert any("Reliable intervals require" in warning for warning in validation.warnings) == expected_warning


def test_validate_corpus_warns_of_manuscript_in_both_splits(tmp_path, image_factory):
    image_factory("a.png", "b.png")
    corpus = load_with_catalogue(tmp_path, "file,date,manuscript,split\na.png,1300,A,train\nb.png,1300,A,test")
    assert "Manuscripts in more than one fold or split: 1, such as A." in validate_corpus(corpus).warnings


def test_validate_corpus_uses_hijri_centuries_except_before_hijra(tmp_path, image_factory):
    image_factory("a.png", "b.png")
    validation = validate_corpus(load_with_rows(tmp_path, ["a.png,800 AH,A", "b.png,307,B"]))
    assert [century.name for century in validation.centuries] == ["4th century", "8th century AH"]


def test_validate_corpus_detects_rescaled_crop_as_duplicate(tmp_path):
    image = generate_page(0.5, 1, 0)
    image.save(tmp_path / "a.jpg")
    generate_page(0.5, 1, 1).save(tmp_path / "b.jpg")
    copy_page(image, box=(0, 0, 1, 0.6), zoom=0.7).save(tmp_path / "c.png")

    validation = validate_corpus(load_with_rows(tmp_path, ["a.jpg,1342,A", "b.jpg,1400,B", "c.png,1342,C"]))

    (duplicate_group,) = validation.duplicate_groups
    assert [entry.page.file for entry in duplicate_group.entries] == ["a.jpg", "c.png"]
    assert validation.group_count == 2
