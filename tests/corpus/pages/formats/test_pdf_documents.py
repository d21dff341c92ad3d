from unittest.mock import Mock

import pypdfium2
import pytest
from PIL import Image

from mdating.corpus.pages import list_pages
from mdating.corpus.pages.formats import pdf_documents


def write_pdf(path, *, width, page_count):
    image = Image.new("L", (width, 9))
    image.save(path, save_all=True, append_images=[image] * (page_count - 1))


@pytest.mark.parametrize(("max_retained_bytes", "expected_load_count"), [(10**6, 1), (0, 5)])
def test_open_document_reloads_only_to_limit_memory(tmp_path, monkeypatch, max_retained_bytes, expected_load_count):
    load_document = Mock(wraps=pypdfium2.raw.FPDF_LoadCustomDocument)
    monkeypatch.setattr(pypdfium2.raw, "FPDF_LoadCustomDocument", load_document)
    monkeypatch.setattr(pdf_documents, "MAX_RETAINED_BYTES", max_retained_bytes)
    write_pdf(tmp_path / "book.pdf", width=7, page_count=5)
    assert [page.read().original_size for page in list_pages(tmp_path)] == [(7, 9)] * 5
    assert load_document.call_count == expected_load_count


def test_open_document_notices_rewritten_file(tmp_path):
    for page_count in (1, 2):
        write_pdf(tmp_path / "book.pdf", width=page_count + 6, page_count=page_count)
        assert [page.read().original_size for page in list_pages(tmp_path)] == [(page_count + 6, 9)] * page_count
