import pytest

from mdating.corpus.calendars import DateRange, convert_hijri_century
from mdating.corpus.corpus import load_corpus
from mdating.errors import MdatingError

UNDATED_FILE_NAMES = ["001/a.jpg", "II/a.jpg", "loose.jpg", "misc/1600/a.jpg"]


@pytest.fixture(params=[False, True], ids=["default", "hijri_folders"])
def corpus_of_dated_directories(request, tmp_path, image_factory):
    image_factory("7 AH/ms/a.jpg", "12th century/a.jpg", "1300_1325/ms/a.jpg", "1342/ms/1500/a.jpg", "s. XV/ms/a.jpg")
    image_factory(*UNDATED_FILE_NAMES)
    return load_corpus(tmp_path, hijri_folders=request.param)


def test_infer_labels_reads_mps_names(tmp_path, image_factory):
    image_factory("1300/MPS1300_0001.ppm", "MPS1425_0120.ppm", "sheet.png")
    corpus = load_corpus(tmp_path)
    assert corpus.layout == "mps"
    assert [entry.dates for entry in corpus.entries] == [DateRange(1295, 1305), DateRange(1420, 1430)]
    assert [skipped_page.file for skipped_page in corpus.skipped] == ["sheet.png"]


@pytest.mark.parametrize(
    ("file_names", "hijri_folders"),
    [
        (["030001.jpg", "70012.jpg", "140203.jpg"], False),
        (["test/030001.jpg", "train/070012.jpg", "train/140203.jpg"], False),
        (["03/030001.jpg", "7/70012.jpg", "14/140203.jpg"], False),
        (["3/a.jpg", "7/a.jpg", "14/a.jpg"], True),
        (["all/03/a.jpg", "all/7th/a.jpg", "all/century 14/a.jpg"], True),
        (["test/3/a.jpg", "train/7/a.jpg", "train/14/a.jpg"], True),
        (["3rd century/030001.jpg", "7th century/070001.jpg", "14th century/140001.jpg"], False),
    ],
)
def test_infer_labels_reads_kertas_centuries(tmp_path, image_factory, file_names, hijri_folders):
    image_factory(*file_names)
    corpus = load_corpus(tmp_path, hijri_folders=hijri_folders)
    assert corpus.layout == "kertas"
    assert corpus.is_hijri
    assert [entry.dates for entry in corpus.entries] == [convert_hijri_century(century) for century in (3, 7, 14)]
    assert not any(entry.manuscript for entry in corpus.entries)


@pytest.mark.parametrize(
    "stems",
    [
        ["000001", "000002"],
        ["10001", "10002", "10003"],
        ["19999", "20000"],
        ["120315", "130412"],
        ["101530", "114512"],
        ["IMG_010001", "IMG_020001"],
    ],
)
def test_infer_labels_rejects_camera_and_scanner_numbers(tmp_path, image_factory, stems):
    image_factory(*(f"{stem}.jpg" for stem in stems))
    with pytest.raises(MdatingError, match="Found no dates"):
        load_corpus(tmp_path)


@pytest.mark.parametrize(
    ("directory_names", "hijri_folders"),
    [(["7", "8"], False), (["7th", "8th"], False), (["13", "14", "15", "16"], True), (["13", "1342"], False)],
)
def test_infer_labels_rejects_ambiguous_directory_numbers(tmp_path, image_factory, directory_names, hijri_folders):
    image_factory(*(f"{name}/a.jpg" for name in directory_names))
    with pytest.raises(MdatingError, match="years, centuries CE or centuries AH"):
        load_corpus(tmp_path, hijri_folders=hijri_folders)


def test_infer_labels_reads_date_and_manuscript_directories(corpus_of_dated_directories):
    corpus = corpus_of_dated_directories
    assert corpus.layout == "folders"
    assert not corpus.is_hijri
    assert [(entry.dates, entry.manuscript) for entry in corpus.entries] == [
        (convert_hijri_century(7), "7 AH/ms"),
        (DateRange(1101, 1200), None),
        (DateRange(1300, 1325), "1300_1325/ms"),
        (DateRange(1342, 1342), "1342/ms"),
        (DateRange(1401, 1500), "s. XV/ms"),
    ]


def test_infer_labels_skips_files_outside_dated_directories(corpus_of_dated_directories):
    assert [skipped_page.file for skipped_page in corpus_of_dated_directories.skipped] == UNDATED_FILE_NAMES
