import shutil

import pytest

from mdating.corpus.synthetic.handwriting import generate_page
from mdating.corpus.synthetic.sample import write_sample


@pytest.fixture(scope="session")
def example_files(tmp_path_factory):
    """A read-only template of the input files that the docs' examples refer to."""
    directory = tmp_path_factory.mktemp("example_files")
    write_sample(directory / "corpus", manuscript_count=8, pages_per_manuscript=1)
    shutil.copytree(directory / "corpus/generated-01", directory / "scans")
    pages = [generate_page(0.5, 9, seed) for seed in range(2)]
    pages[0].save(directory / "page.jpg")
    pages[0].save(directory / "book.pdf", save_all=True, append_images=pages[1:])

    (directory / "ink/images").mkdir(parents=True)
    (directory / "ink/masks").mkdir()
    for index, page in enumerate(pages):
        page.save(directory / f"ink/images/{index}.png")
        mask = page.convert("L").point(lambda intensity: 255 * (intensity > 120))
        mask.save(directory / f"ink/masks/{index}.png")
    return directory


@pytest.fixture
def example_directory(example_files, tmp_path, monkeypatch):
    """A new working directory with a copy of `example_files`, so that no example depends on another."""
    directory = shutil.copytree(example_files, tmp_path / "examples")
    monkeypatch.chdir(directory)
    return directory
