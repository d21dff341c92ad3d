"""Tests that no command overwrites a user's file."""

import json
import os
import socket
from pathlib import Path

import pytest
from PIL import Image

from mdating.inference.model_file import SHIPPED_MODEL_PATH
from tests.helpers.cli import read_directory_tree, run_command_line

pytestmark = pytest.mark.usefixtures("book_directory", "fake_examiner")

for_each_output_type = pytest.mark.parametrize(
    ("command_line", "output_path"),
    [
        ("predict book/1.jpg --out dates.csv", Path("dates.csv")),
        ("predict book --out dates.json", Path("dates.json")),
        ("predict book/1.jpg --report scan.jpg", Path("scan.jpg")),
        ("binarize book/1.jpg --method otsu --out .", Path("1.png")),
        ("augment book/1.jpg --copies 2 --out .", Path("1-morph2.png")),
        ("features book/1.jpg --out features.npz", Path("features.npz")),
    ],
    ids=str,
)


@pytest.fixture
def unused_image_url():
    """The URL of a local port that this test holds, and on which nothing listens."""
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        _, port = reserved_socket.getsockname()
        yield f"http://127.0.0.1:{port}/page.jpg"


@for_each_output_type
def test_command_rejects_existing_user_file_before_any_work(command_line, output_path, fake_examiner):
    Image.new("L", (9, 9)).save(output_path, "PNG")
    original_files = read_directory_tree()
    assert "--force" in run_command_line(command_line)
    assert read_directory_tree() == original_files
    assert not fake_examiner.examined_files


@for_each_output_type
def test_command_replaces_user_file_with_force(command_line, output_path):
    Image.new("L", (9, 9)).save(output_path, "PNG")
    user_content = output_path.read_bytes()
    assert run_command_line(f"{command_line} --force") == 0
    assert output_path.read_bytes() != user_content


@for_each_output_type
def test_command_replaces_previous_forced_output_without_force(command_line, output_path):
    Image.new("L", (9, 9)).save(output_path, "PNG")
    assert run_command_line(f"{command_line} --force") == 0
    assert run_command_line(command_line) == 0


@for_each_output_type
def test_command_rejects_edited_output(command_line, output_path):
    assert run_command_line(command_line) == 0
    edited_content = bytearray(output_path.read_bytes())
    edited_content[45] ^= 1
    output_path.write_bytes(edited_content)
    assert "--force" in run_command_line(command_line)
    assert output_path.read_bytes() == edited_content


@pytest.mark.parametrize(
    "command_line",
    [
        "predict book --report book/2.jpg",
        "predict book --report link/../book/2.jpg",
        "predict link --report book/2.jpg",
        "predict book --report book/1.xml",
        "predict manifest.json --out manifest.json",
        "predict book --model run --report run/model.safetensors",
        "binarize book/1.jpg --weights 1.png --out .",
        "binarize scans --out scans",
    ],
)
def test_command_rejects_input_as_output_even_with_force(command_line, unused_image_url):
    Path("link").symlink_to("book")
    Path("book/1.xml").write_text('<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"></alto>')
    canvas = {"images": [{"resource": {"@id": unused_image_url}}]}
    Path("manifest.json").write_text(json.dumps({"sequences": [{"canvases": [canvas]}]}))
    Path("1.png").write_bytes(b"weights")
    Path("run").mkdir()
    Path("run/model.safetensors").write_bytes(SHIPPED_MODEL_PATH.read_bytes())
    Path("scans").mkdir()
    Image.new("L", (9, 9)).save("scans/page.png")
    original_files = read_directory_tree()

    assert "would replace an input" in run_command_line(f"{command_line} --force")
    assert read_directory_tree() == original_files


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out book/1.jpg/new/dates.csv", "is a file, not a directory"),
        ("--report book", "a directory or a device"),
        ("--report pipe", "a directory or a device"),
        ("--out dates.csv --report book/../dates.csv", "Two outputs"),
        pytest.param(f"--out {'d' * 300}.csv", "too long", id="long name"),
    ],
)
def test_command_rejects_unwritable_path_before_any_work(options, message, fake_examiner):
    os.mkfifo("pipe")
    assert message in run_command_line(f"predict book {options} --force")
    assert not fake_examiner.examined_files


@pytest.mark.parametrize("output_directory", ["book", "book/outputs"])
@pytest.mark.parametrize("command_line", ["binarize book --method otsu", "augment book --copies 1"])
def test_exclude_previous_outputs_makes_rerun_idempotent(command_line, output_directory):
    assert run_command_line(f"{command_line} --out {output_directory}") == 0
    first_run_files = read_directory_tree()
    assert run_command_line(f"{command_line} --out {output_directory}") == 0
    assert read_directory_tree() == first_run_files
