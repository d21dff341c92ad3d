import pytest

from mdating.corpus.pages import list_pages
from mdating.errors import UnreadablePageError


def list_relative_paths(inputs, root):
    return [page.path.relative_to(root).as_posix() for page in list_pages(inputs)]


@pytest.fixture
def linked_directories(tmp_path, image_factory):
    """The directories a, b and c, each with one image and a link to all three."""
    image_factory("a/1.png", "b/2.png", "c/3.png")
    for directory_name in "abc":
        for target_name in "abc":
            (tmp_path / directory_name / f"to {target_name}").symlink_to(tmp_path / target_name)
    return [tmp_path / name for name in "abc"]


def test_list_pages_sorts_in_natural_order(tmp_path, image_factory):
    expected_paths = image_factory("f2.JPEG", "f10.png", "ms 2/a, #1=é.tif", "ms 2/صفحة.jpg", "ms 10/0001")

    pages = list_pages(str(tmp_path))

    assert [page.path for page in pages] == expected_paths
    assert [page.file for page in pages] == [str(path) for path in expected_paths]


def test_list_pages_skips_non_page_files(tmp_path, image_factory):
    image_factory("f2.jpg", "ms 2/f1.png")
    image_factory("._f2.jpg", ".cache/a.png", "__MACOSX/a.png", "outputs/a.png", "run/.hydra/b.png")
    for name in (".DS_Store", "Thumbs.db", "catalogue.csv", "f2.xml", "notes.json", "README"):
        (tmp_path / name).write_text("text")
    (tmp_path / "ms 2/up").symlink_to(tmp_path)

    assert list_relative_paths(tmp_path, tmp_path) == ["f2.jpg", "ms 2/f1.png"]


@pytest.mark.parametrize("link_name", ["loop.jpg", "loop"])
@pytest.mark.parametrize("input_type", ["directory", "files"])
def test_list_pages_reports_link_loop_as_one_unreadable_page(tmp_path, image_factory, link_name, input_type):
    (image_path,) = image_factory("page.png")
    (tmp_path / link_name).symlink_to(link_name)
    inputs = tmp_path if input_type == "directory" else [tmp_path / link_name, image_path]

    link_page, image_page = list_pages(inputs)

    assert image_page.read().original_size == (8, 8)
    with pytest.raises(UnreadablePageError, match="symbolic link loop"):
        link_page.read()


@pytest.mark.usefixtures("linked_directories")
def test_list_pages_prefers_real_path_to_link(tmp_path):
    assert list_relative_paths(tmp_path, tmp_path) == ["a/1.png", "b/2.png", "c/3.png"]


@pytest.mark.parametrize("input_count", [1, 3])
def test_list_pages_lists_mutually_linked_directories_once(linked_directories, input_count):
    pages = list_pages(linked_directories[:input_count])
    assert [page.path.name for page in pages] == ["1.png", "2.png", "3.png"]


def test_list_pages_follows_links_to_otherwise_unreachable_directories(tmp_path, image_factory):
    image_factory("store/1.png", "private.png", "corpus/.hidden/2.png")
    for link_name, target in {"a": "../store", "b": "../store", "c": ".hidden", "up": ".."}.items():
        (tmp_path / "corpus" / link_name).symlink_to(target)

    assert list_relative_paths(tmp_path / "corpus", tmp_path) == ["corpus/a/1.png", "corpus/c/2.png"]
