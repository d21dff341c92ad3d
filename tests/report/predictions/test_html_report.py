import re
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

import mdating
from mdating.corpus.pages import list_pages
from mdating.inference.explanation import Explanation
from mdating.inference.volumes.pooling import pool_pages
from mdating.ink.page_transform import PageTransform
from mdating.report.predictions import html_report
from mdating.report.predictions.html_report import MAX_DETAILED_PAGES, PredictionReport
from tests.helpers.report_inputs import make_composite_volume, make_uniform_dating
from tests.helpers.synthetic_datings import make_two_hand_dating

LARGE_REPORT_PAGE_COUNT = 250
MODEL_CHECKSUM = "0123456789abcdef" * 4


@pytest.fixture(scope="module")
def model():
    return mdating.load(device="cpu")


@pytest.fixture(scope="module")
def large_report_html(model, tmp_path_factory):
    """The worst case for size: pooled pages of noise, each with an ink mask and crops of four training pages."""
    directory = tmp_path_factory.mktemp("report")
    noise = np.random.default_rng(0).integers(0, 256, (300, 240, 3), np.uint8)
    (page,) = list_pages(noise)
    explanation = Explanation(ink=noise[..., 0] > 128, box=(0, 0, 1, 1), parts=[], transform=PageTransform())
    references = tuple(model.calibrated_pipeline.references[:4])
    datings = [
        make_uniform_dating(file=f"/home/scholar/scans/box 12/f{index}.jpg", nearest=references)
        for index in range(LARGE_REPORT_PAGE_COUNT)
    ]
    volumes = [
        pool_pages(datings[index : index + 2], input_indices=(index, index + 1)) for index in range(0, len(datings), 2)
    ]

    def extract_noise_tiles(tile_count, tile_size):
        return torch.from_numpy(np.resize(noise, (tile_count, 1, tile_size, tile_size)))

    report = PredictionReport(model, len(datings), model_checksum=MODEL_CHECKSUM, corpus_directory=directory)
    with pytest.MonkeyPatch.context() as monkeypatch:
        reference_page = SimpleNamespace(extract_tiles=extract_noise_tiles)
        monkeypatch.setattr(html_report, "load_reference_page", lambda *_: reference_page)
        for index, dating in enumerate(datings):
            report.add_page(page, dating, explanation if index < MAX_DETAILED_PAGES else None)
    report.write_html(directory / "dates.html", volumes)
    return (directory / "dates.html").read_text("utf-8")


def render_blank_pages(model, datings, volumes, directory):
    (page,) = list_pages(np.zeros((40, 40), np.uint8))
    report = PredictionReport(model, len(datings), model_checksum=MODEL_CHECKSUM)
    for dating in datings:
        report.add_page(page, dating, explanation=None)
    report.write_html(directory / "dates.html", volumes)
    return (directory / "dates.html").read_text("utf-8")


@pytest.mark.slow
def test_write_html_stays_under_10_mb_for_250_pages(large_report_html):
    assert len(large_report_html.encode()) < 10e6


@pytest.mark.slow
def test_write_html_has_thumbnail_for_every_page(large_report_html):
    assert large_report_html.count("<td><img") == LARGE_REPORT_PAGE_COUNT


@pytest.mark.slow
def test_write_html_has_ink_mask_only_for_detailed_pages(large_report_html):
    assert large_report_html.count('alt="The ink') == MAX_DETAILED_PAGES


def test_write_html_shows_unfamiliar_status(model, tmp_path):
    datings = [make_uniform_dating(status="unfamiliar")]

    html = render_blank_pages(model, datings, [], tmp_path)

    assert "Unfamiliar" in re.sub("<details>.*?</details>", "", html, flags=re.DOTALL)


def test_write_html_hides_date_of_unfamiliar_page(model, tmp_path):
    datings = [make_uniform_dating(page=page_number, status="unfamiliar") for page_number in (1, 2)]

    html = render_blank_pages(model, datings, [pool_pages(datings)], tmp_path)

    visible_html = re.sub("<details>.*?</details>", "", html, flags=re.DOTALL)
    assert not re.search(f"{datings[0].year}|{datings[0].earliest}|<polygon", visible_html)


def test_write_html_joins_volume_pages_by_input_index(model, tmp_path):
    datings = [make_uniform_dating(file=file) for file in ("a.jpg", "b.jpg", "c.jpg")]
    volume = pool_pages([datings[2], datings[0]], input_indices=(2, 0))

    html = render_blank_pages(model, datings, [volume], tmp_path)

    assert re.findall('<a title="(.*?)"', html) == ["c.jpg", "a.jpg"]


def test_write_html_names_model_and_version(model, tmp_path):
    html = render_blank_pages(model, [make_uniform_dating()], [], tmp_path)

    assert "the model “latin”, version 0123456789ab" in html
    assert "missing" not in html


@pytest.mark.parametrize("page_count", [1, 2])
def test_write_html_reports_missing_image(model, tmp_path, page_count):
    Image.new("L", (40, 40)).save(tmp_path / "leaf.png")
    (page,) = list_pages(tmp_path / "leaf.png")
    (tmp_path / "leaf.png").unlink()
    report = PredictionReport(model, page_count, model_checksum=MODEL_CHECKSUM)

    for _ in range(page_count):
        report.add_page(page, make_uniform_dating(), explanation=None)
    report.write_html(tmp_path / "dates.html", [])

    assert (tmp_path / "dates.html").read_text("utf-8").count("The image is missing:") == page_count


def test_write_html_names_pooled_pages_that_are_not_in_report(model, tmp_path):
    volume = make_composite_volume(input_indices=(None, None, None, None, 0))

    html = render_blank_pages(model, volume.pages[4:], [volume], tmp_path)

    assert re.findall('<a title="book.pdf, page (.)"', html) == ["1", "2", "4", "5"]
    assert html.count('loading="lazy"') == 1


def test_write_html_shows_date_of_each_hand(model, tmp_path):
    html = render_blank_pages(model, [make_two_hand_dating(1150, 1650)], [], tmp_path)

    assert re.findall('<p class="year.*?">(.*?)</p>', html) == ["Two hands", "c. 1150", "c. 1650"]


def test_write_html_states_applied_bounds(model, tmp_path):
    html = render_blank_pages(model, [make_uniform_dating().truncate_to_bounds(1250, None)], [], tmp_path)

    assert "Given a date not before 1250." in html
