import pytest

from mdating.workbench.repositories.pages import sort_in_reading_order
from tests.helpers.workbench import write_noise_image


@pytest.mark.parametrize(
    ("ignore_directories", "expected_names"),
    [(True, ["f1.png", "f2.png", "f10.png"]), (False, ["f2.png", "f10.png", "f1.png"])],
)
def test_sort_in_reading_order_compares_numbers_by_value(
    ignore_directories, expected_names, entry_repository, importer, tmp_path
):
    for name in ("a/f10.png", "b/f1.png", "a/f2.png"):
        importer.add_input(str(write_noise_image(tmp_path / name, seed=name)))
    sorted_entries = sort_in_reading_order(entry_repository.list_entries(), ignore_directories=ignore_directories)
    assert [entry.name for entry in sorted_entries] == expected_names
