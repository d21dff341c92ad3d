import cProfile
from contextlib import suppress

import pytest
from PIL import Image

from mdating.corpus.corpus import SkippedPage, load_corpus
from mdating.errors import MdatingError
from tests.helpers.catalogues import BASE_CATALOGUE, BASE_LABELS, list_labels, load_with_catalogue


@pytest.fixture
def root_with_volumes(corpus_root):
    """The corpus directory with book.pdf and album.tif, which have three pages each."""
    image = Image.new("L", (8, 8))
    for file_name in ("book.pdf", "album.tif"):
        image.save(corpus_root / file_name, save_all=True, append_images=[image, image])
    return corpus_root


def test_match_catalogue_lists_every_invalid_row(corpus_root, image_factory):
    image_factory("x/c.png", "y/c.png")
    rows = [
        "Title",
        "file,from,to",
        "ms/a.png,1435,1410",
        "",
        "ms/a.png,Easter,1400",
        "ms/a.png,1400,",
        ",1400,1401",
        "ms/a.png,1400,1401",
        "ms/a.png,1500,1501",
        "c.png,1400,1401",
        "a,b.png,1400,1401",
    ]
    expected_causes = {
        3: "reversed",
        5: "Easter",
        6: "upper bound is missing",
        7: "no file",
        9: "1400 to 1401 in row 8",
        10: "is ambiguous",
        11: "4 cells, but the header has 3",
    }
    with pytest.raises(MdatingError, match="7 invalid rows") as error_info:
        load_with_catalogue(corpus_root, "\n".join(rows))
    _heading, *lines = str(error_info.value).splitlines()
    for line, (row_number, expected_cause) in zip(lines, expected_causes.items(), strict=True):
        assert line.startswith(f"  row {row_number}: ")
        assert expected_cause in line


def test_match_catalogue_reports_reason_for_each_skipped_file(corpus_root, image_factory):
    image_factory("c.png", "d.png")
    corpus = load_with_catalogue(corpus_root, BASE_CATALOGUE + "c.png,n.d.,\nmissing.png,1342,\nms/a.png,1342,\n")
    assert list_labels(corpus) == BASE_LABELS
    assert corpus.skipped == [
        SkippedPage("c.png", None, "no date in the catalogue"),
        SkippedPage("missing.png", None, "the file is missing"),
        SkippedPage("ms/a.png", 1, "row 6 repeats row 2"),
        SkippedPage("d.png", None, "not in the catalogue"),
    ]


def test_match_catalogue_selects_volume_page_range_or_directory(root_with_volumes):
    corpus = load_with_catalogue(root_with_volumes, "file,page,date\nbook.pdf,,1342\nalbum.tif,2-3,1400\nms,,1500\n")
    assert [(entry.page.file, entry.page.number, entry.manuscript) for entry in corpus.entries] == [
        ("book.pdf", 1, "book.pdf"),
        ("book.pdf", 2, "book.pdf"),
        ("book.pdf", 3, "book.pdf"),
        ("album.tif", 2, None),
        ("album.tif", 3, None),
        ("ms/a.png", 1, "ms"),
        ("ms/é b.png", 1, "ms"),
    ]
    assert corpus.skipped == [SkippedPage("album.tif", 1, "not in the catalogue")]


def test_match_catalogue_validates_page_cell_of_volume_but_not_of_image(root_with_volumes):
    with pytest.raises(MdatingError, match=r"1 invalid row:\n  row 3: .* a range from 1 to 3"):
        load_with_catalogue(root_with_volumes, "file,page,date\nms/a.png,12r,1342\nbook.pdf,4,1342\n")


def test_match_catalogue_numbers_pages_across_directory(corpus_root):
    corpus = load_with_catalogue(corpus_root, "file,page,date\nms,2,1400\nms,1,1342\n")
    assert list_labels(corpus) == [("é b.png", 1400, 1400, "ms"), ("a.png", 1342, 1342, "ms")]


@pytest.mark.parametrize(
    "row_template", ["D:/scans/{number}/001.png,,1342", "001.png,,1342", ".,{number},1342", ".,,1342"]
)
def test_match_catalogue_call_count_is_linear_in_row_count(tmp_path, image_factory, row_template):
    def count_function_calls(row_count):
        root = tmp_path / str(row_count)
        rows = ["file,page,date"]
        for number in range(1, row_count + 1):
            image_factory(f"{row_count}/{number}/001.png")
            rows.append(row_template.format(number=number))
        (root / "list.csv").write_text("\n".join(rows))
        # The bare "001.png" is ambiguous. That error must be found in linear time too.
        with cProfile.Profile() as profile, suppress(MdatingError):
            assert len(load_corpus(root).entries) == row_count
        return sum(function_stats.callcount for function_stats in profile.getstats())

    count_function_calls(2)  # Triggers the lazy imports and the compilation of patterns.
    assert count_function_calls(80) < 4.4 * count_function_calls(20)


@pytest.mark.parametrize("header", ["Split", "fold"])
def test_match_catalogue_reads_split(corpus_root, header):
    corpus = load_with_catalogue(corpus_root, f"file,date,{header}\nms/a.png,1300, Train \nms/é b.png,1400,TEST")
    assert [(entry.split, entry.fold) for entry in corpus.entries] == [("train", None), ("test", None)]


@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        ("ms/é b.png,1400,B,val", 'row 3: The split must be "train" or "test" in every dated row, got "val"'),
        ("ms/é b.png,1400,B,", 'row 3: The split must be "train" or "test"'),
        ("ms/a.png,1300,,test", 'row 3: The page "ms/a.png" is in the split "test"'),
    ],
)
def test_match_catalogue_rejects_invalid_split(corpus_root, row, expected_message):
    with pytest.raises(MdatingError, match=expected_message):
        load_with_catalogue(corpus_root, f"file,date,manuscript,split\nms/a.png,1300,A,train\n{row}")


def test_match_catalogue_accepts_split_by_image(corpus_root):
    text = "file,date,manuscript,split\nms/a.png,1300,A,train\nms/é b.png,1300,A,test"
    entries = load_with_catalogue(corpus_root, text).entries
    assert [(entry.manuscript, entry.split) for entry in entries] == [("A", "train"), ("A", "test")]


def test_match_catalogue_names_manuscript_after_directory_with_one_file(tmp_path, image_factory):
    image_factory("Vat. 88/f1r.png")
    corpus = load_with_catalogue(tmp_path, "file,date\nVat. 88,1300")
    assert list_labels(corpus) == [("f1r.png", 1300, 1300, "Vat. 88")]


def test_match_catalogue_ignores_leading_parent_directories_of_missing_path(corpus_root):
    corpus = load_with_catalogue(corpus_root, "file,date\n../ms/a.png,1300")
    assert list_labels(corpus) == [("a.png", 1300, 1300, None)]
