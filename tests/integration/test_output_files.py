"""Tests of output files and cached files under adverse conditions."""

import os

from mdating.corpus.synthetic.sample import get_sample_directory
from mdating.io.atomic_write import write_csv
from tests.helpers.cli import read_csv_rows, read_directory_tree


def get_one_page_sample(cache_directory):
    return get_sample_directory(cache_directory, manuscript_count=1, pages_per_manuscript=1)


def test_write_csv_keeps_undecodable_file_names_distinct(tmp_path):
    rows = [{"file": os.fsdecode(name)} for name in (b"\xe9", b"\xe8")]
    write_csv(tmp_path / "table.csv", ["file"], rows)
    assert len({row["file"] for row in read_csv_rows(tmp_path / "table.csv")}) == 2


def test_get_sample_directory_works_without_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    assert len(list(get_one_page_sample(tmp_path / "file" / "cache").rglob("*.jpg"))) == 1


def test_get_sample_directory_regenerates_damaged_sample(tmp_path):
    sample_directory = get_one_page_sample(tmp_path)
    expected_files = read_directory_tree(sample_directory)
    (sample_directory / "generated-01" / "page-1.jpg").write_bytes(b"other content")
    assert read_directory_tree(get_one_page_sample(tmp_path)) == expected_files
