import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mdating.cli.resume_journal import ResumeJournal, is_resume_journal
from mdating.corpus.pages import list_pages
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.inference.model_file import load_model, save_model
from tests.helpers.cli import read_csv_rows, read_directory_tree, run_command_line

pytestmark = pytest.mark.usefixtures("book_directory")

INTERRUPTED_STATUS = 130
PREDICT_COMMAND_LINE = "predict book --model model.safetensors --out dates.csv"
JOURNAL_PATH = Path("dates.csv.partial.jsonl")


@pytest.fixture
def interrupted_run(book_directory, fake_examiner):
    """Run `PREDICT_COMMAND_LINE`, and interrupt it after two of the four pages."""
    save_model(load_model(), Path("model.safetensors"))
    fake_examiner.interrupt_at = "book/3.jpg"
    assert run_command_line(PREDICT_COMMAND_LINE) == INTERRUPTED_STATUS
    fake_examiner.examined_files.clear()


def read_visible_files():
    return {name: content for name, content in read_directory_tree().items() if not name.startswith(".")}


def change_image_but_not_modification_time():
    original_stat = Path("book/1.jpg").stat()
    Image.new("L", (40, 40), 100).save("book/1.jpg")
    os.utime("book/1.jpg", ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))


def add_regions_file():
    Path("book/1.xml").write_text('<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"></alto>')


def edit_journal_record():
    JOURNAL_PATH.write_text(JOURNAL_PATH.read_text().replace('"year": 1200', '"year": 1900'))


@pytest.mark.slow
@pytest.mark.parametrize("options", ["--out dates.json --report dates.html --pool", ""], ids=["files", "console"])
def test_predict_resumes_after_interruptions_with_identical_outputs(options, fake_examiner, capsys):
    command_line = f"predict book --latest 1750 {options}"
    assert run_command_line(command_line) == 0
    expected_names = read_directory_tree().keys()
    expected_files = read_visible_files()
    expected_table = capsys.readouterr().out

    fake_examiner.interrupt_at = "book/3.jpg"
    assert run_command_line(command_line) == INTERRUPTED_STATUS
    journal_path = Path(re.search(r"2 of 4 pages are saved in (.+)\. Run", capsys.readouterr().err)[1])
    with journal_path.open("a") as journal_file:
        journal_file.write('{"result": [{"Dating": {"file": "book/3.j')  # A truncated last line, as after SIGKILL.

    fake_examiner.interrupt_at = "book/4.jpg"
    fake_examiner.examined_files.clear()
    assert run_command_line(command_line) == INTERRUPTED_STATUS
    assert run_command_line(command_line) == 0

    assert fake_examiner.examined_files == ["book/3.jpg", "book/4.jpg"]
    assert capsys.readouterr().out == expected_table
    assert read_directory_tree().keys() == expected_names
    assert read_visible_files() == expected_files
    assert not journal_path.exists()


@pytest.mark.usefixtures("interrupted_run")
def test_journal_stores_dates_as_readable_json():
    assert '"file": "book/2.jpg", "page": 1, "status": "ok", "year": 1300' in JOURNAL_PATH.read_text()


@pytest.mark.usefixtures("interrupted_run")
@pytest.mark.parametrize("change", [change_image_but_not_modification_time, add_regions_file, edit_journal_record])
def test_predict_invalidates_only_record_of_changed_page(change, fake_examiner):
    change()
    assert run_command_line(PREDICT_COMMAND_LINE) == 0
    assert fake_examiner.examined_files == ["book/1.jpg", "book/3.jpg", "book/4.jpg"]


@pytest.mark.usefixtures("interrupted_run")
def test_predict_invalidates_all_records_if_model_changes(fake_examiner):
    model = load_model()
    save_model(replace(model, card=replace(model.card, credit="another")), Path("model.safetensors"))
    assert run_command_line(PREDICT_COMMAND_LINE) == 0
    assert len(fake_examiner.examined_files) == 4


@pytest.mark.usefixtures("interrupted_run")
def test_predict_invalidates_all_records_if_bounds_change(fake_examiner):
    assert run_command_line(f"{PREDICT_COMMAND_LINE} --earliest 1190") == 0
    assert len(fake_examiner.examined_files) == 4


def test_predict_preserves_output_file_that_user_creates_during_run(fake_examiner):
    fake_examiner.on_page = lambda: Path("dates.csv").write_text("notes")
    assert "--force" in run_command_line("predict book --out dates.csv")
    assert Path("dates.csv").read_text() == "notes"


def test_predict_resumes_from_journal_after_output_write_fails(fake_examiner):
    fake_examiner.on_page = lambda: Path("dates.csv").write_text("notes")
    assert "--force" in run_command_line("predict book --out dates.csv")

    fake_examiner.examined_files.clear()
    assert run_command_line("predict book --out dates.csv --force") == 0
    assert not fake_examiner.examined_files
    assert len(read_csv_rows("dates.csv")) == 4


def test_predict_succeeds_if_journal_cannot_be_written(fake_examiner, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("book/1.jpg/cache").absolute()))
    assert run_command_line("predict book") == 0


@pytest.mark.slow
def test_resume_predictions_restores_complete_prediction():
    generate_page(0.5, 1, 0).save("page.jpg")
    pages = list_pages("page.jpg")
    first_journal = ResumeJournal(Path("journal"), pages, settings=None, explanation_count=1)
    second_journal = ResumeJournal(Path("journal"), pages, settings=None, explanation_count=1)

    with first_journal.open_for_run():
        (original,) = first_journal.resume_predictions(load_model().examine)
        with second_journal.open_for_run():
            (restored,) = second_journal.resume_predictions(lambda *_: iter(()))

    assert restored.dating == original.dating
    assert np.array_equal(restored.dating.distribution.probabilities, original.dating.distribution.probabilities)
    assert restored.explanation.box == original.explanation.box
    assert list(restored.explanation.parts) == list(original.explanation.parts)
    assert np.array_equal(restored.explanation.ink, original.explanation.ink)


def test_is_resume_journal_recognizes_header_of_earlier_release():
    header = '{"mdating": "The pages of an unfinished predict. Run the same command again to carry on."}\n'
    JOURNAL_PATH.write_text(header)
    assert is_resume_journal(JOURNAL_PATH)


@pytest.mark.parametrize("name", ["book/1.jpg", "book", "missing"])
def test_is_resume_journal_is_false_for_other_paths(name):
    assert not is_resume_journal(Path(name))
