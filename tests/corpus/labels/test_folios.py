import pytest

from mdating.corpus.labels.folios import parse_folio_in_file_stem, parse_folio_ranges, parse_page_label


def format_side(side):
    return f"{side.number}{'v' if side.is_verso else 'r'}"


@pytest.mark.parametrize(
    ("label", "expected_sides"),
    [
        ("1v.[02.wl.0000]", "1v 1v"),
        ("fol. [1]r", "1r 1r"),
        ("[12v]", "12v 12v"),
        ("f. 053v - 054", "53v 54r"),
        ("53v–54r", "53v 54r"),
        ("Folio 12 verso", "12v 12v"),
        ("12r-v", "12r 12v"),
        ("f. 12v: incipit", "12v 12v"),
        ("12v (detail)", "12v 12v"),
        ("MS 7, f. 12v", "12v 12v"),
        ("12b", "12v 12v"),
    ],
)
def test_parse_page_label_finds_sides(label, expected_sides):
    page_range = parse_page_label(label)
    assert f"{format_side(page_range.first)} {format_side(page_range.last)}" == expected_sides


@pytest.mark.parametrize("label", ["", "front cover", "fol. ii r", "Ir.[01.fx.0000]", "0001r-FFl", "1r (flyleaf)"])
def test_parse_page_label_rejects_other_leaves(label):
    assert parse_page_label(label) is None


@pytest.mark.parametrize(
    ("locus_text", "label", "expected"),
    [
        ("ff. 1-20", "20v", True),
        ("1r-20r", "20v", False),
        ("ff. 1-2, 10-20", "f. 12", True),
        ("1-20", "12r", True),
        ("1-20", "12", False),
        ("1r-20v", "page 12", False),
        ("pp. 1-20", "12", True),
        ("pp. 1-20", "12r", False),
    ],
)
def test_contains_page_compares_only_numbers_of_one_kind(locus_text, label, expected):
    folio_ranges = parse_folio_ranges("", "", locus_text)
    assert any(folio_range.contains_page(parse_page_label(label)) for folio_range in folio_ranges) == expected


@pytest.mark.parametrize("stem", ["ms-7_0659_SR001r", "ms-7_L01v", "ms7_flyleaf_2r"])
def test_parse_folio_in_file_stem_rejects_endleaf(stem):
    assert parse_folio_in_file_stem(stem) is None


@pytest.mark.parametrize("stem", ["ms-7_0005_001r", "fol001r", "Hildegarde_1r"])
def test_parse_folio_in_file_stem_finds_side(stem):
    assert format_side(parse_folio_in_file_stem(stem).first) == "1r"
