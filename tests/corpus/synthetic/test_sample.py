import csv
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from mdating.corpus.synthetic import sample
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.corpus.synthetic.sample import get_sample_directory, is_generated, write_sample
from mdating.errors import MdatingError


def read_catalogue_rows(directory):
    return list(csv.DictReader((directory / "catalogue.csv").read_text().splitlines()))


def read_file_contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*.*")}


@pytest.fixture
def generated_ages(monkeypatch):
    """The `age` of each page that is generated. The pages are reduced to 64 x 64 pixels, for speed."""
    ages = []

    def generate_small_page(age, writer, seed):
        ages.append(age)
        return generate_page(age, writer, seed, size=(64, 64))

    monkeypatch.setattr(sample, "generate_page", generate_small_page)
    return ages


@pytest.fixture(scope="module")
def sample_directory(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("sample"), manuscript_count=3, pages_per_manuscript=2)


@pytest.mark.parametrize("years", [(1201, 1600), (1234, 1456), (-400, -101), (-150, 150), (-1, 1)])
def test_write_sample_labels_contain_true_year_and_stay_within_years(tmp_path, generated_ages, years):
    write_sample(tmp_path, manuscript_count=9, pages_per_manuscript=1, years=years)
    valid_years = [year for year in range(years[0], years[1] + 1) if year != 0]
    for row, age in zip(read_catalogue_rows(tmp_path), generated_ages, strict=True):
        not_before = int(row["not_before"])
        not_after = int(row["not_after"])
        true_year = valid_years[int(age * len(valid_years))]
        assert not_before in valid_years
        assert not_after in valid_years
        assert not_before <= true_year <= not_after


def test_write_sample_lists_every_page_in_catalogue(sample_directory):
    rows = read_catalogue_rows(sample_directory)
    assert [sample_directory / row["file"] for row in rows] == sorted(sample_directory.rglob("*.jpg"))
    assert rows[-1]["file"] == "generated-03/page-2.jpg"
    assert rows[-1]["manuscript"] == "Generated 03"


def test_write_sample_mixes_label_widths(sample_directory):
    rows = read_catalogue_rows(sample_directory)
    assert {int(row["not_after"]) - int(row["not_before"]) + 1 for row in rows} == {1, 25, 100}


def test_write_sample_writes_full_size_jpegs(sample_directory):
    with Image.open(sample_directory / "generated-01/page-1.jpg") as image:
        assert image.format == "JPEG"
        assert image.size == (640, 800)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"years": (1600, 1201)}, "sample's years must be in ascending order"),
        ({"years": (0, 100)}, "must not be 0"),
        ({"pages_per_manuscript": 0}, "sample requires at least"),
    ],
)
def test_write_sample_rejects_invalid_options(tmp_path, options, expected_message):
    with pytest.raises(MdatingError, match=expected_message):
        write_sample(tmp_path, **options)


def test_is_generated_detects_only_sample(sample_directory, tmp_path):
    assert is_generated(sample_directory)
    assert not is_generated(tmp_path)


def test_get_sample_directory_writes_once_for_concurrent_calls(tmp_path, generated_ages):
    with ThreadPoolExecutor(3) as executor:
        futures = [
            executor.submit(get_sample_directory, tmp_path, manuscript_count=3, pages_per_manuscript=1)
            for _ in range(3)
        ]
    assert len({future.result() for future in futures}) == 1
    assert len(generated_ages) == 3


@pytest.mark.usefixtures("generated_ages")
def test_get_sample_directory_depends_on_years(tmp_path):
    default_directory = get_sample_directory(tmp_path, manuscript_count=3, pages_per_manuscript=1)
    bce_directory = get_sample_directory(tmp_path, manuscript_count=3, pages_per_manuscript=1, years=(-300, -1))
    assert bce_directory != default_directory


@pytest.mark.usefixtures("generated_ages")
def test_get_sample_directory_rewrites_incomplete_sample_identically(tmp_path):
    directory = get_sample_directory(tmp_path, manuscript_count=2, pages_per_manuscript=1)
    expected_contents = read_file_contents(directory)
    (directory / "catalogue.csv").unlink()
    (directory / "generated-02/page-1.jpg").unlink()
    rewritten_directory = get_sample_directory(tmp_path, manuscript_count=2, pages_per_manuscript=1)
    assert read_file_contents(rewritten_directory) == expected_contents
