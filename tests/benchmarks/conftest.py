import pytest

from benchmarks.gpu.generated_pages import write_page


@pytest.fixture(scope="session")
def dated_page_paths(tmp_path_factory):
    """Four small generated pages in one directory, whose file names give their dates."""
    directory = tmp_path_factory.mktemp("dated_pages")
    return [write_page(directory, page_index, size=(300, 320)) for page_index in range(4)]
