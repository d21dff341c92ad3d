import contextlib
import hashlib
import io
import json
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pytest
from PIL import Image

from mdating.corpus.synthetic.handwriting import generate_page
from mdating.inference.model import Model, PagePrediction
from mdating.inference.model_file import SHIPPED_MODEL_PATH, load_model
from tests.helpers.cli import read_csv_rows, run_cli, run_command_line
from tests.helpers.glossed_page import GLOSS_BOX, make_glossed_page
from tests.helpers.synthetic_datings import make_volume_pages

# A name that is a formula to a spreadsheet, and markup to a browser.
SPECIAL_FILE_NAME = "=<b>Genève, #1.jpg"

# Both describe the two regions of `make_glossed_page`. The ALTO file has half its resolution.
ALTO_XML = (
    '<alto><Layout><Page WIDTH="480" HEIGHT="350">'
    '<TextBlock ID="text" HPOS="20" VPOS="30" WIDTH="260" HEIGHT="280"/><Illustration ID="picture"/>'
    '<TextBlock ID="=gloss"><TextLine ID="a" HPOS="320" VPOS="100" WIDTH="130" HEIGHT="70"/>'
    '<TextLine ID="b" HPOS="320" VPOS="170" WIDTH="130" HEIGHT="70"/></TextBlock></Page></Layout></alto>'
)
PAGE_XML = (
    '<PcGts><Page imageWidth="960" imageHeight="700">'
    '<TextRegion id="text"><Coords points="40,60 560,60 560,620 40,620"/></TextRegion>'
    '<TextRegion id="=gloss"><Coords points="640,200 900,200 900,480 640,480"/></TextRegion></Page></PcGts>'
)


class PredictOutputs(NamedTuple):
    exit_status: int
    stdout: str
    csv_rows: list[dict[str, str]]
    report: str


@pytest.fixture(scope="module")
def mixed_pages_outputs(recommended_run_directory, tmp_path_factory):
    """The outputs for a page with `SPECIAL_FILE_NAME`, a truncated page and a blank page."""
    model_path = recommended_run_directory / "model.safetensors"
    with contextlib.chdir(tmp_path_factory.mktemp("predict")), contextlib.redirect_stdout(io.StringIO()) as stdout:
        generate_page(0.8, 77, 0).save(SPECIAL_FILE_NAME)
        Path("truncated.jpg").write_bytes(Path(SPECIAL_FILE_NAME).read_bytes()[:3000])
        Image.new("L", (600, 800), 200).save("blank.png")
        inputs = [SPECIAL_FILE_NAME, "truncated.jpg", "blank.png"]
        exit_status = run_cli("predict", *inputs, "--model", model_path, "--out", "dates.csv", "--report", "dates.html")
        report = Path("dates.html").read_text("utf-8")
        return PredictOutputs(exit_status, stdout.getvalue(), read_csv_rows("dates.csv"), report)


@pytest.fixture
def interrupted_page_numbers():
    """A list to which a test appends the number of the page at which `composite_pdf` interrupts the next run."""
    return []


@pytest.fixture
def composite_pdf(tmp_path, monkeypatch, interrupted_page_numbers):
    """Work in a directory with a `book.pdf` whose pages 2 to 4, 6 to 7 and 8 to 9 are dated as three units."""
    datings = make_volume_pages(".AAA.BBCC")

    def fake_examine(model, pages, evidence=0):
        for page in pages:
            if page.number in interrupted_page_numbers:
                interrupted_page_numbers.clear()
                raise KeyboardInterrupt
            yield PagePrediction(datings[page.number - 1], None)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Model, "examine", fake_examine)
    blank_page = Image.new("L", (40, 40), 200)
    blank_page.save("book.pdf", save_all=True, append_images=[blank_page] * 8)


@pytest.mark.slow
def test_predict_exits_with_failure_after_unreadable_page(mixed_pages_outputs):
    assert mixed_pages_outputs.exit_status == 1


@pytest.mark.slow
def test_predict_continues_after_unreadable_page(mixed_pages_outputs):
    assert [row["status"] for row in mixed_pages_outputs.csv_rows[1:]] == ["unreadable", "no_text"]


@pytest.mark.slow
def test_predict_writes_date_columns_first(mixed_pages_outputs):
    assert list(mixed_pages_outputs.csv_rows[0])[:6] == ["file", "page", "year", "earliest", "latest", "status"]


@pytest.mark.slow
def test_predict_prints_year(mixed_pages_outputs):
    assert mixed_pages_outputs.csv_rows[0]["year"] in mixed_pages_outputs.stdout


@pytest.mark.slow
def test_predict_escapes_file_name_in_csv(mixed_pages_outputs):
    assert mixed_pages_outputs.csv_rows[0]["file"] == f"'{SPECIAL_FILE_NAME}"


@pytest.mark.slow
def test_predict_escapes_file_name_in_report(mixed_pages_outputs):
    assert "=&lt;b&gt;Genève" in mixed_pages_outputs.report
    assert "=<b>" not in mixed_pages_outputs.report


@pytest.mark.slow
def test_predict_report_embeds_crops_of_training_pages(mixed_pages_outputs):
    assert "A few lines of Generated" in mixed_pages_outputs.report


@pytest.mark.slow
def test_predict_report_links_no_external_file(mixed_pages_outputs):
    assert not re.search(r"""(src|href)=["'](?!data:)""", mixed_pages_outputs.report)


@pytest.mark.slow
def test_predict_pools_pdf_within_bounds(recommended_run_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    images = [generate_page(age, 77, seed) for seed, age in enumerate((0.8, 0.8, 0.8, 0.05))]
    images[0].save("book.pdf", save_all=True, append_images=images[1:])
    options = ["--pool-each", "--latest", 1540, "--out", "dates.json", "--report", "dates.html"]

    assert run_cli("predict", "book.pdf", "--model", recommended_run_directory, *options) == 0

    rows = json.loads(Path("dates.json").read_text("utf-8"))
    assert [(row["page"], row["disagrees"]) for row in rows] == [(1, False), (2, False), (3, False), (4, True)]
    assert 1450 < rows[0]["pooled_year"] <= max(row["latest"] for row in rows) <= 1540
    assert sum(rows[0]["distribution"]["probabilities"]) == pytest.approx(1, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("regions_xml", [ALTO_XML, PAGE_XML], ids=["ALTO", "PAGE"])
def test_predict_each_region_writes_row_for_each_annotated_region(
    regions_xml, recommended_run_directory, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    glossed_page = make_glossed_page()
    glossed_page.save("f1.png")
    Path("f1.xml").write_text(regions_xml)
    options = ["--each-region", "--out", "dates.csv", "--report", "dates.html"]

    assert run_cli("predict", "f1.png", "--model", recommended_run_directory, *options) == 0

    rows = read_csv_rows("dates.csv")
    (expected,) = load_model(recommended_run_directory).predict(glossed_page, region=GLOSS_BOX)
    assert [row["region"] for row in rows] == ["text", "'=gloss"]
    assert int(rows[1]["year"]) == pytest.approx(expected.year, abs=5)
    assert "f1.png, region =gloss" in Path("dates.html").read_text("utf-8")


def test_predict_writes_units_to_csv_after_interruption(composite_pdf, interrupted_page_numbers):
    interrupted_page_numbers.append(5)
    assert run_command_line("predict book.pdf --pool --out dates.csv") == 130
    assert run_command_line("predict book.pdf --pool --out dates.csv") == 0
    rows = read_csv_rows("dates.csv")
    assert [row["unit"] for row in rows] == ["", "1", "1", "1", "", "2", "2", "3", "3"]
    assert rows[0]["pooled_year"] == ""
    assert rows[-1]["unit_pages"] == "8 to 9"


def test_predict_writes_units_to_json(composite_pdf):
    assert run_command_line("predict book.pdf --pool --out dates.json") == 0
    assert json.loads(Path("dates.json").read_text("utf-8"))[-1]["pooled_year"] == pytest.approx(1450, abs=25)


def test_predict_writes_units_to_tei(composite_pdf):
    assert run_command_line("predict book.pdf --pool --out dates.xml") == 0
    assert len(ElementTree.parse("dates.xml").findall(".//{*}msPart/{*}history/{*}origin/{*}origDate")) == 3


def test_predict_prints_units(composite_pdf, capsys):
    assert run_command_line("predict book.pdf --pool") == 0
    assert "manuscript, unit 3" in capsys.readouterr().out


def test_predict_draws_volume_timeline_in_report(composite_pdf):
    assert run_command_line("predict book.pdf --pool --report dates.html") == 0
    report = Path("dates.html").read_text("utf-8")
    assert report.count("<rect") == 3
    assert report.count("<circle") == 9
    assert "Unit 2: pages 6 to 7" in report


@pytest.mark.usefixtures("book_directory", "fake_examiner")
@pytest.mark.parametrize("repeated_path", ["book/1.jpg", "./book/../book/1.jpg", "link/1.jpg"])
def test_predict_pools_repeated_page_once_in_its_volume(repeated_path):
    Path("link").symlink_to("book")
    assert run_command_line(f"predict book {repeated_path} {repeated_path} --pool-each --out dates.csv") == 0
    rows = read_csv_rows("dates.csv")
    assert {(row["manuscript"], row["pooled_year"]) for row in rows} == {("book", "1350")}
    assert [row["disagrees"] for row in rows] == ["True", "False", "False", "True", "True", "True"]


@pytest.mark.usefixtures("book_directory", "fake_examiner")
def test_predict_identifies_model_in_each_row():
    assert run_command_line("predict book --out dates.csv") == 0
    checksum = hashlib.sha256(SHIPPED_MODEL_PATH.read_bytes()).hexdigest()
    assert {row["model"] for row in read_csv_rows("dates.csv")} == {f"{load_model().card.name} {checksum[:12]}"}


@pytest.mark.usefixtures("book_directory", "fake_examiner")
@pytest.mark.parametrize("content", [b"In princ\xedpio", b"verbum\0", b"erat " * 2000], ids=["latin-1", "nul", "long"])
def test_predict_ignores_unrelated_corpus_txt_in_model_directory(content):
    Path("corpus.txt").write_bytes(content)
    Path("model.safetensors").write_bytes(SHIPPED_MODEL_PATH.read_bytes())
    assert run_command_line("predict book/1.jpg --model model.safetensors --report dates.html") == 0


@pytest.mark.usefixtures("book_directory", "fake_examiner")
@pytest.mark.parametrize("stream_name", ["stdout", "stderr"])
@pytest.mark.parametrize("stream_state", ["broken pipe", "absent", "ascii"])
def test_predict_writes_outputs_despite_unusable_console(stream_name, stream_state, monkeypatch):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    ascii_stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    with os.fdopen(write_descriptor, "w") as broken_pipe, monkeypatch.context() as patch:
        streams = {"broken pipe": broken_pipe, "absent": None, "ascii": ascii_stream}
        patch.setattr(sys, stream_name, streams[stream_state])
        assert run_command_line("predict book --out Genève.csv --report dates.html") == 0
    assert len(read_csv_rows("Genève.csv")) == 4
    assert Path("dates.html").exists()
    assert ascii_stream.errors == "strict"
