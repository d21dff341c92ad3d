from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mdating.inference.model import Model, PagePrediction
from mdating.inference.results import DateDistribution, Dating, ReferencePage


class FakeExaminer:
    """Replaces `Model.examine`, and dates each page at ten times the intensity of its first pixel.

    Attributes:
        examined_files: The name of each page that was dated.
        interrupt_at: The name of a page at which to raise `KeyboardInterrupt`, once.
        on_page: Called before each page is dated.
    """

    def __init__(self):
        self.examined_files = []
        self.interrupt_at = None
        self.on_page = lambda: None

    def __call__(self, pages, evidence=0):
        for page in pages:
            if page.file == self.interrupt_at:
                self.interrupt_at = None
                raise KeyboardInterrupt
            self.on_page()
            self.examined_files.append(page.file)
            year = 10.0 * page.read().grey[0, 0]
            distribution = DateDistribution(year + np.array([-150, 0, 150]), np.array([0.5, 0.5]))
            dating = Dating(page.file, page.number, "ok", nearest=(ReferencePage("Lat. 1", "1.jpg", 1, 1201, 1300),))
            yield PagePrediction(dating.with_distribution(distribution), None)


@pytest.fixture
def fake_examiner(monkeypatch):
    examiner = FakeExaminer()
    monkeypatch.setattr(Model, "examine", examiner)
    return examiner


@pytest.fixture
def book_directory(tmp_path, monkeypatch):
    """Work in a directory with `book/1.jpg` to `book/4.jpg`, which `FakeExaminer` dates 1200, 1300, 1400 and 1700."""
    monkeypatch.chdir(tmp_path)
    directory = Path("book")
    directory.mkdir()
    for page_number, intensity in enumerate((120, 130, 140, 170), start=1):
        Image.new("L", (40, 40), intensity).save(directory / f"{page_number}.jpg")
    return directory
