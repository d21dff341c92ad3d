import io
import tarfile
from unittest.mock import Mock

import pytest

from mdating.corpus.corpus import load_corpus
from tests.helpers.cli import run_cli
from tests.helpers.iiif_server import Response
from tests.helpers.zenodo import MPS_ARCHIVES, PPM_CONTENT, RECORD_PATH, make_tar, make_zip, serve_record

ARCHIVE = MPS_ARCHIVES["1300.tar.gz"]
ARCHIVE_URL_PATH = f"{RECORD_PATH}/files/1300.tar.gz/content"


@pytest.fixture
def root(tmp_path):
    return tmp_path / "mps"


@pytest.fixture
def download(server, root):
    """A function that runs the command, and returns its exit status or error message."""
    return lambda: run_cli("download", "mps", root, "--mirror", server.url)


def list_page_names(root):
    return [entry.page.file for entry in load_corpus(root).entries]


def test_download_states_terms_and_writes_corpus(server, download, root, capsys):
    serve_record(server, MPS_ARCHIVES | {"README": b"Cite us."})
    assert download() == 0
    assert list_page_names(root) == ["1300/MPS1300_0001.ppm", "1325/MPS1325_0001.ppm"]
    assert (root / "README").read_bytes() == b"Cite us."
    assert not list(root.rglob("*.zip"))
    output = capsys.readouterr().err
    assert output.index("Size: 19.") < output.index("Terms: cc-by-4.0") < output.index("100%")


def test_download_writes_nothing_if_user_declines(server, download, root, monkeypatch):
    serve_record(server, MPS_ARCHIVES)
    monkeypatch.setattr("sys.stdin", Mock(wraps=io.StringIO("n\n"), isatty=lambda: True))
    assert download() == 1
    assert server.request_paths == [RECORD_PATH]
    assert not root.exists()


def test_download_reads_deposition_form_of_files(server, download):
    record = serve_record(server, {"1300.tar.gz": ARCHIVE})
    (file,) = record["files"]
    links = {"self": f"{server.url}/metadata", "download": file["links"]["self"]}
    record["files"] = [
        {"filename": file["key"], "filesize": file["size"], "checksum": file["checksum"][4:], "links": links}
    ]
    record["metadata"]["license"] = "cc-by"
    assert download() == 0


def test_download_unpacks_nested_archives(server, download, root):
    serve_record(server, {"MPS.zip": make_zip(MPS_ARCHIVES)})
    assert download() == 0
    assert list_page_names(root) == ["MPS/1300/MPS1300_0001.ppm", "MPS/1325/MPS1325_0001.ppm"]


def test_download_fetches_only_archives_with_missing_files(server, download, root):
    serve_record(server, MPS_ARCHIVES)
    download()
    (root / "1300/MPS1300_0001.ppm").unlink()
    server.request_paths.clear()
    assert download() == 0
    assert server.request_paths == [RECORD_PATH, ARCHIVE_URL_PATH]


def test_download_continues_through_many_disconnections(server, download, root):
    serve_record(server, {"1300.tar.gz": ARCHIVE}, max_response_bytes=1000)
    assert download() == 0
    assert (root / "1300/MPS1300_0001.ppm").read_bytes() == PPM_CONTENT


class TestInterruptedDownload:
    @pytest.fixture
    def interrupt_after(self, server, download):
        """A function that runs a download in which the server sends some bytes, and then stays busy."""

        def run_interrupted_download(content):
            serve_record(server, {"1300.tar.gz": ARCHIVE})
            server.responses[ARCHIVE_URL_PATH] = [Response(200, {"Content-Length": len(ARCHIVE)}, content), 503]
            assert "Running it again continues it" in download()
            del server.responses[ARCHIVE_URL_PATH]
            server.request_headers.clear()

        return run_interrupted_download

    @pytest.mark.parametrize(
        ("content", "expected_ranges"), [(ARCHIVE[:100], ["bytes=100-"]), (bytes(100), ["bytes=100-", None])], ids=len
    )
    def test_next_run_resumes_unless_prefix_is_corrupt(
        self, server, download, interrupt_after, content, expected_ranges
    ):
        interrupt_after(content)
        assert download() == 0
        assert [headers["Range"] for headers in server.request_headers[1:]] == expected_ranges

    def test_next_run_restarts_if_server_ignores_range(self, server, download, interrupt_after):
        interrupt_after(ARCHIVE[:100])
        server.responses[ARCHIVE_URL_PATH] = [ARCHIVE]
        assert download() == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [(ARCHIVE[::-1], "MD5 checksum"), (ARCHIVE + b"0", "exceeds its size"), (ARCHIVE[:9], "ended after 9 of")],
    ids=["checksum", "long", "short"],
)
def test_download_rejects_wrong_content(server, download, root, content, message):
    serve_record(server, MPS_ARCHIVES)
    server.responses[ARCHIVE_URL_PATH] = [content]
    assert message in download()
    assert not list(root.rglob("*.ppm"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tar.gz", make_tar({"../../../../escaped": b"1"}), "outside the destination"),
        ("a.tar.gz", make_tar({"escaped": b""}, type=tarfile.SYMTYPE, linkname=".."), "symbolic link"),
        ("a.zip", make_zip({"../../../../escaped": b"1"}), "outside the destination"),
        ("../../../escaped", b"1", "not a valid Zenodo record"),
        ("a.zip", b"text", "Cannot unpack a.zip"),
        ("a.zip", make_zip({"notes.txt": b"1"}), "Found no page"),
    ],
    ids=["tar path", "tar link", "zip path", "file name", "corrupt", "no pages"],
)
def test_download_rejects_invalid_file(server, download, tmp_path, name, content, message):
    serve_record(server, {name: content})
    assert message in download()
    assert not list(tmp_path.rglob("escaped"))


def test_download_does_not_replace_users_file(server, download, root):
    serve_record(server, {"README": b"Cite us."})
    root.mkdir()
    (root / "README").write_text("My notes")
    assert "README differs" in download()
    assert (root / "README").read_text() == "My notes"


@pytest.mark.parametrize(
    ("response", "message"),
    [
        (404, "404 Not Found"),
        (b"<html>", "not a valid Zenodo record"),
        ({"metadata": {"title": ""}}, "no public files"),
    ],
)
def test_download_reports_unusable_record(server, download, response, message):
    server.responses[RECORD_PATH] = [response]
    assert message in download()
