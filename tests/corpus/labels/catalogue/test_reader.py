import pytest

from mdating.corpus.corpus import load_corpus
from mdating.errors import MdatingError
from tests.helpers.catalogues import BASE_CATALOGUE, BASE_LABELS, list_labels, load_with_catalogue

BASE_HEADER = "file,date,manuscript"


def quote_cells(text):
    lines = []
    for line in text.splitlines():
        lines.append(", ".join(f'"{cell}"' for cell in line.split(",")))
    return "\n".join(lines)


EQUIVALENT_CATALOGUES = {
    "commas": BASE_CATALOGUE,
    "semicolons": BASE_CATALOGUE.replace(",", ";"),
    "tabs": BASE_CATALOGUE.replace(",", "\t"),
    "separator_line": "sep=;\n" + BASE_CATALOGUE.replace(",", ";"),
    "bom_and_crlf": "\ufeff" + BASE_CATALOGUE.replace("\n", "\r\n"),
    "carriage_returns": BASE_CATALOGUE.replace("\n", "\r").strip(),
    "title_and_empty_rows": "Dated books, by file\n\n" + BASE_CATALOGUE.replace("\n", "\n,,\n\n"),
    "padding": BASE_CATALOGUE.replace(",", " ,\u00a0").replace("\n", " ,,\n"),
    "quoted_cells": quote_cells(BASE_CATALOGUE),
    "english_headers": BASE_CATALOGUE.replace(BASE_HEADER, "File Name,Date (CE),Shelf-mark"),
    "french_headers": BASE_CATALOGUE.replace(BASE_HEADER, "Fichier,Datation,Cote"),
    "repeated_header": f"{BASE_CATALOGUE}{BASE_HEADER}\n",
    "total_row": BASE_CATALOGUE + "---,,\nTotal,2752,\n",
    "bounds": "Shelfmark,notAfter,Filename,notBefore\nLiège 1,1342.0,ms/a.png,1342\nLiège 2,1435,ms/é b.png,1410\n",
    "bounds_and_date": "image,year_from,year_to,date,ms\nms/a.png,,,1342,Liège 1\nms/é b.png,1410,1435,s. XV,Liège 2\n",
}


@pytest.mark.parametrize("variant", EQUIVALENT_CATALOGUES)
def test_read_catalogue_returns_same_labels_for_equivalent_tables(corpus_root, variant):
    corpus = load_with_catalogue(corpus_root, EQUIVALENT_CATALOGUES[variant])
    assert corpus.layout == "catalogue"
    assert list_labels(corpus) == BASE_LABELS
    assert corpus.skipped == []


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (BASE_CATALOGUE.encode("cp1252"), "CSV UTF-8"),
        (BASE_CATALOGUE.encode("utf-16"), "CSV UTF-8"),
        (b"file;when\nms/a.png;1342", "'date' column .* Found 'file', 'when'"),
        (b'file,date,note\nms/a.png,1342,"torn\nb.png,1343,', "row 2: unterminated quotation mark"),
        (b"PK\x03\x04 half a workbook", "corrupt"),
        (b"", "Found no header"),
    ],
)
def test_read_catalogue_reports_cause_for_invalid_file(corpus_root, content, expected_message):
    (corpus_root / "list.csv").write_bytes(content)
    with pytest.raises(MdatingError, match=expected_message):
        load_corpus(corpus_root)


def test_read_catalogue_rejects_oversized_file(corpus_root, monkeypatch):
    monkeypatch.setattr("mdating.corpus.tables.reader.MAX_TABLE_BYTES", 1000)
    with pytest.raises(MdatingError, match="exceeds the size limit"):
        load_with_catalogue(corpus_root, " " * 1001)


def test_get_cells_by_header_keeps_extra_columns_without_changing_labels(corpus_root):
    header = "file,Shelfmark,date,manuscript,Collection,kind,holder,link,credit,licence,date_source,,Note,note"
    row = "ms/a.png,lat. 1,1342,A,1900,,BnF,https://example.org/1,,CC0,2020,x,one,two"
    corpus = load_with_catalogue(corpus_root, f"{header}\n{row}\n")
    assert list_labels(corpus) == [("a.png", 1342, 1342, "A")]
    assert corpus.entries[0].columns == {
        "file": "ms/a.png",
        "shelfmark": "lat. 1",
        "date": "1342",
        "manuscript": "A",
        "collection": "1900",
        "holder": "BnF",
        "link": "https://example.org/1",
        "licence": "CC0",
        "date_source": "2020",
        "note": "one",
    }
