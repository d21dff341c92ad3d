from pathlib import Path

import pytest

from mdating.corpus.calendars import DateRange
from mdating.corpus.corpus import load_corpus
from mdating.corpus.synthetic.sample import get_sample_directory
from mdating.errors import MdatingError
from tests.helpers.catalogues import BASE_CATALOGUE, BASE_LABELS, IMAGE_NAMES, list_labels, load_with_catalogue
from tests.helpers.tei_records import get_dates_by_file, make_dated_origin, make_record


@pytest.fixture
def root_with_two_catalogues(tmp_path, image_factory):
    image_factory(*IMAGE_NAMES)
    (tmp_path / "one.csv").write_text(BASE_CATALOGUE, encoding="utf-8")
    (tmp_path / "two.tsv").write_text(BASE_CATALOGUE.replace("1342", "1343"), encoding="utf-8")
    return tmp_path


@pytest.fixture
def external_tei_directory(tmp_path, image_factory):
    """A sibling directory of the corpus `tmp_path / "pages"`, with one UTF-16 file of two records."""
    image_factory("pages/A 1/1.png", "pages/A 2/1.png")
    descriptions = ""
    for number in (1, 2):
        identifier = f"<msIdentifier><idno>A {number}</idno></msIdentifier>"
        descriptions += f"<msDesc>{identifier}{make_dated_origin(1000 + number, 1100)}</msDesc>"
    directory = tmp_path / "tei"
    directory.mkdir()
    (directory / "all.xml").write_text(f"<TEI><text><listBibl>{descriptions}</listBibl></text></TEI>", "utf-16")
    return directory


def test_load_corpus_rejects_missing_root(tmp_path):
    with pytest.raises(MdatingError, match=r"corpus directory .* does not exist"):
        load_corpus(tmp_path / "missing")


def test_load_corpus_rejects_file_as_root(image_factory):
    (image_path,) = image_factory("a.png")
    with pytest.raises(MdatingError, match="is not a directory"):
        load_corpus(image_path)


def test_load_corpus_rejects_empty_root(tmp_path):
    with pytest.raises(MdatingError, match="no images"):
        load_corpus(tmp_path)


def test_load_corpus_reports_skip_reasons_if_no_page_is_dated(tmp_path, image_factory):
    image_factory("ms/a.png")
    with pytest.raises(MdatingError, match=r"assigns a date to no page .* missing \(1, such as elsewhere/z.png"):
        load_with_catalogue(tmp_path, "file,date\nelsewhere/z.png,1342")


def test_load_corpus_prefers_catalogue_to_directory_names(tmp_path, image_factory):
    image_factory("1342/a.jpg")
    (entry,) = load_with_catalogue(tmp_path, "file,date\n1342/a.jpg,1500\n").entries
    assert entry.dates == DateRange(1500, 1500)


@pytest.mark.parametrize(
    ("file_name", "content", "expected_message"),
    [
        ("a.xml", make_record(make_dated_origin(1500, ""), shelfmark="A"), "no upper bound"),
        ("a.xml", make_record("", shelfmark="MS 1136"), "no date in the catalogue"),
        ("a.xml", make_record("<history>"), "not well-formed"),
        ("labels.csv", "fiel,date\n1136/a.png,1500", "must have a header"),
        ("labels.csv", "file,not_before\n1136/a.png,1500", "must have a header"),
        ("labels.xlsx", "PK\x03\x04truncated", "corrupt"),
        ("labels.csv", "file,written\n1136/a.png,s. XV", "must have a header"),
    ],
)
def test_load_corpus_does_not_fall_back_to_directory_names(
    tmp_path, image_factory, file_name, content, expected_message
):
    image_factory("1136/a.png")
    with pytest.raises(MdatingError, match=expected_message):
        load_with_catalogue(tmp_path, content, file_name=file_name)


def test_load_corpus_prefers_nested_catalogue_to_directory_names(tmp_path, image_factory):
    image_factory("1136/a.png")
    (tmp_path / "metadata").mkdir()
    corpus = load_with_catalogue(tmp_path, "file,date\n1136/a.png,1500", file_name="metadata/labels.csv")
    assert get_dates_by_file(corpus) == {"1136/a.png": "1500"}


def test_load_corpus_reads_directory_names_beside_files_without_dates(tmp_path, image_factory):
    image_factory("1136/a.png")
    (tmp_path / "transcription.xml").write_text(make_record(""), "utf-8")
    corpus = load_with_catalogue(tmp_path, "file,licence\n1136/a.png,CC0", file_name="sources.csv")
    assert get_dates_by_file(corpus) == {"1136/a.png": "1136"}
    assert [skipped_page.file for skipped_page in corpus.skipped] == ["sources.csv"]


def test_load_corpus_ignores_caches_and_run_directories(tmp_path, image_factory):
    page_paths = image_factory("1342/a.png", "1400/b.png", "1400/sample/c.png")
    cache_key = "a0" * 32
    image_factory("1400/.hydra/x.png", f"1342/cache/iiif/{cache_key}", f"iiif/{cache_key}/full.png")
    for cache_directory in (tmp_path, tmp_path / "1342/cache"):
        get_sample_directory(cache_directory, manuscript_count=1, pages_per_manuscript=1)
    corpus = load_corpus(tmp_path)
    assert [entry.page.path for entry in corpus.entries] == page_paths
    assert corpus.skipped == []


def test_load_corpus_marks_cached_sample_as_generated(tmp_path):
    sample_directory = get_sample_directory(tmp_path / "cache", manuscript_count=1, pages_per_manuscript=1)
    assert load_corpus(sample_directory).is_generated


def test_load_corpus_ignores_prediction_outputs(tmp_path, image_factory):
    image_factory(*IMAGE_NAMES, "outputs/run/plot.png")
    for file_name in ("predictions.csv", "dates.csv"):
        (tmp_path / file_name).write_text("file,page,year,earliest,latest,status\nms/a.png,1,900,850,950,ok\n")
    (tmp_path / "skipped.csv").write_text("file,page,reason\n")
    corpus = load_with_catalogue(tmp_path, BASE_CATALOGUE)
    assert list_labels(corpus) == BASE_LABELS
    assert corpus.skipped == []


def test_load_corpus_rejects_several_catalogues(root_with_two_catalogues):
    with pytest.raises(MdatingError, match="several catalogues"):
        load_corpus(root_with_two_catalogues)


def test_load_corpus_prefers_table_named_catalogue(root_with_two_catalogues):
    corpus = load_with_catalogue(root_with_two_catalogues, BASE_CATALOGUE, file_name="Catalogue.csv")
    assert list_labels(corpus) == BASE_LABELS


def test_load_corpus_resolves_catalogue_relative_to_root(root_with_two_catalogues):
    assert list_labels(load_corpus(root_with_two_catalogues, catalogue=Path("one.csv"))) == BASE_LABELS


def test_load_corpus_resolves_catalogue_relative_to_working_directory(root_with_two_catalogues, monkeypatch):
    monkeypatch.chdir(root_with_two_catalogues / "ms")
    Path("local.csv").write_text(BASE_CATALOGUE, encoding="utf-8")
    assert list_labels(load_corpus(Path(".."), catalogue=Path("local.csv"))) == BASE_LABELS


def test_load_corpus_rejects_missing_catalogue(root_with_two_catalogues):
    with pytest.raises(MdatingError, match=r"catalogue three\.csv does not exist"):
        load_corpus(root_with_two_catalogues, catalogue=Path("three.csv"))


@pytest.mark.parametrize("relative_path", [".", "all.xml"])
def test_load_corpus_accepts_tei_directory_or_file_outside_root(tmp_path, external_tei_directory, relative_path):
    corpus = load_corpus(tmp_path / "pages", catalogue=external_tei_directory / relative_path)
    assert get_dates_by_file(corpus) == {"A 1/1.png": "1001 to 1100", "A 2/1.png": "1002 to 1100"}


def test_load_corpus_reports_external_record_by_file_name(tmp_path, external_tei_directory):
    (external_tei_directory / "unmatched.xml").write_text(make_record(make_dated_origin(1300, 1325)))
    corpus = load_corpus(tmp_path / "pages", catalogue=external_tei_directory)
    assert [skipped_page.file for skipped_page in corpus.skipped] == ["unmatched.xml"]


@pytest.mark.real_data
def test_load_corpus_reads_latin_corpus(real_data_directory):
    corpus = load_corpus(real_data_directory / "latin")
    assert len(corpus.entries) == 436
    assert len({entry.manuscript for entry in corpus.entries}) == 156
