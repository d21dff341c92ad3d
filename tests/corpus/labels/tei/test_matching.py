import pytest
from PIL import Image

from mdating.corpus.calendars import DateRange
from mdating.corpus.corpus import load_corpus
from tests.helpers.iiif_server import (
    MockServer,
    install_fake_clock,
    make_image_service,
    make_jpeg,
    make_manifest,
    make_redirect,
)
from tests.helpers.tei_records import get_dates_by_file, load_with_record, make_dated_origin, make_record


def make_part(name, *, years, folios=None, note=None, attributes=""):
    """Make an `msPart` that is dated to `years`, with its folios in a `locus` or in a note to its identifier."""
    identifier = f'<idno type="part">{name}</idno>'
    if note:
        identifier += f"<note>{note}</note>"
    content = f"<msIdentifier><altIdentifier>{identifier}</altIdentifier></msIdentifier>"
    if folios:
        first_folio, last_folio = folios
        content += f'<msContents><msItem><locus from="{first_folio}" to="{last_folio}"/></msItem></msContents>'
    return f"<msPart {attributes}>{content}{make_dated_origin(*years)}</msPart>"


TWO_PARTS = make_part("I", years=(1300, 1300), folios=("1r", "2v"))
TWO_PARTS += make_part("II", years=(1320, 1320), folios=("3ra:1", "4vb:30"))


@pytest.fixture
def server(monkeypatch):
    install_fake_clock(monkeypatch)
    with MockServer() as mock_server:
        yield mock_server


def write_record(path, *, year, shelfmark, extra_body="", after_header=""):
    body = make_dated_origin(year, year) + extra_body
    path.write_text(make_record(body, shelfmark=shelfmark, after_header=after_header), "utf-8")


@pytest.fixture
def corpus_of_four_records(tmp_path, image_factory):
    image_factory("scans/a b.png", "scans/a_thumb.png", "ms. test 2/1.png", "MS Test 21/1.png", "third.png")
    # Names one existing file, in two sizes, and one missing file.
    surface = '<surface><graphic url="a_thumb.png"/><graphic url="a%20b.png"/></surface>'
    facsimile = f'<facsimile xml:base="scans/">{surface}<graphic url="missing.png"/></facsimile>'
    write_record(tmp_path / "first.xml", year=1100, shelfmark="MS. Test 1", after_header=facsimile)
    # Names only a placeholder, and has a directory that is named after its shelfmark.
    placeholder = '<facsimile><graphic url="folio1r.png"/></facsimile>'
    write_record(tmp_path / "second.xml", year=1200, shelfmark="MS. Test 2", after_header=placeholder)
    # Has an image that is named after the TEI file.
    write_record(tmp_path / "third.xml", year=1300, shelfmark="MS. Test 3", extra_body='<textLang mainLang="la"/>')
    # Must not match the directory "MS Test 21".
    write_record(tmp_path / "fourth.xml", year=1400, shelfmark="MS. Test 2.1")
    return load_corpus(tmp_path)


@pytest.fixture
def composite_corpus(tmp_path, image_factory):
    stems = ("f001r", "f055v", "f056r", "f090r", "scan_12", "Part 3/1")
    image_factory(*(f"MS_Test_1/{stem}.png" for stem in stems))
    parts = [
        make_part("I", years=(1100, 1110), folios=(1, 55)),
        make_part("II", years=(1425, 1450), folios=("56r", "72v")),
        make_part("Part 3", years=(1500, 1500)),
    ]
    return load_with_record(tmp_path, make_record("".join(parts)))


@pytest.fixture
def dates_of_facs_corpus(tmp_path, image_factory):
    """The dates of three pages, of which two are referenced by the `facs` attributes of parts."""
    image_factory("a.png", "b.png", "c.png")
    surfaces = "".join(f'<surface xml:id="{stem}"><graphic url="{stem}.png"/></surface>' for stem in "abc")
    body = make_part("I", years=(1100, 1110), attributes='facs="#a"')
    body += make_part("II", years=(1125, 1150), attributes='facs="b.png"')
    corpus = load_with_record(tmp_path, make_record(body, after_header=f"<facsimile>{surfaces}</facsimile>"))
    return get_dates_by_file(corpus)


@pytest.fixture
def dates_of_corpus_with_heading(tmp_path, image_factory):
    """The dates of a composite manuscript whose heading repeats the dates of its two parts."""
    image_factory("MS_Test_1/002r.png", "MS_Test_1/012v.png", "MS_Test_1/cover.png")
    body = '<head><origDate notBefore="0800" notAfter="0899"/>, <origDate when="1400"/></head>'
    body += make_part("I", years=(800, 899), folios=(1, 9))
    body += make_part("II", years=(1400, 1400), note="fols. 10-20")
    return get_dates_by_file(load_with_record(tmp_path, make_record(body)))


def test_match_tei_records_finds_files_by_reference_or_by_name(corpus_of_four_records):
    expected_dates = {"scans/a b.png": "1100", "ms. test 2/1.png": "1200", "third.png": "1300"}
    assert get_dates_by_file(corpus_of_four_records) == expected_dates


def test_match_tei_records_skips_missing_and_unlisted_files(corpus_of_four_records):
    skipped_files = {skipped_page.file for skipped_page in corpus_of_four_records.skipped}
    assert skipped_files == {"first.xml: scans/missing.png", "fourth.xml", "scans/a_thumb.png", "MS Test 21/1.png"}


def test_match_tei_records_copies_manuscript_name_and_columns(corpus_of_four_records):
    entry = corpus_of_four_records.entries[-1]
    assert entry.manuscript == "Oxford, Bodleian Library, MS. Test 3"
    assert entry.columns["shelfmark"] == "MS. Test 3"
    assert entry.columns["language"] == "la"


def test_match_tei_records_finds_part_by_folio_or_directory(composite_corpus):
    assert get_dates_by_file(composite_corpus) == {
        "MS_Test_1/f001r.png": "1100 to 1110",
        "MS_Test_1/f055v.png": "1100 to 1110",
        "MS_Test_1/f056r.png": "1425 to 1450",
        "MS_Test_1/Part 3/1.png": "1500",
    }


def test_match_tei_records_skips_pages_of_unknown_part(composite_corpus):
    assert len(composite_corpus.skipped) == 2
    assert all("parts differ" in skipped_page.reason for skipped_page in composite_corpus.skipped)


def test_match_tei_records_assigns_one_manuscript_name_to_all_parts(composite_corpus):
    assert len({entry.manuscript for entry in composite_corpus.entries}) == 1


def test_match_tei_records_follows_facs_pointers(dates_of_facs_corpus):
    assert dates_of_facs_corpus["a.png"] == "1100 to 1110"
    assert dates_of_facs_corpus["b.png"] == "1125 to 1150"


def test_match_tei_records_merges_contemporary_parts_for_page_of_unknown_part(dates_of_facs_corpus):
    assert dates_of_facs_corpus["c.png"] == "1100 to 1150"


def test_match_tei_records_finds_part_by_folios_in_locus_or_note(dates_of_corpus_with_heading):
    assert dates_of_corpus_with_heading["MS_Test_1/002r.png"] == "800 to 899"
    assert dates_of_corpus_with_heading["MS_Test_1/012v.png"] == "1400"


def test_match_tei_records_ignores_date_in_heading_of_composite(dates_of_corpus_with_heading):
    assert "MS_Test_1/cover.png" not in dates_of_corpus_with_heading


def test_match_tei_records_reads_no_folio_from_name_of_multipage_file(tmp_path):
    first_page = Image.new("L", (8, 8), 0)
    second_page = Image.new("L", (8, 8), 255)
    first_page.save(tmp_path / "MS 12a.tif", save_all=True, append_images=[second_page])
    body = make_part("I", years=(1100, 1110), folios=(1, 55)) + make_part("II", years=(1125, 1150), folios=(56, 72))
    corpus = load_with_record(tmp_path, make_record(body, shelfmark="MS 12a"))
    assert [entry.dates for entry in corpus.entries] == [DateRange(1100, 1150), DateRange(1100, 1150)]


def test_match_tei_records_reads_no_shelfmark_from_scan_number(tmp_path, image_factory):
    image_factory("7/12.png", "9.png")
    write_record(tmp_path / "a.xml", year=1100, shelfmark="7")
    write_record(tmp_path / "b.xml", year=1200, shelfmark="12")
    write_record(tmp_path / "c.xml", year=1300, shelfmark="9")
    assert get_dates_by_file(load_corpus(tmp_path)) == {"7/12.png": "1100", "9.png": "1300"}


def test_match_tei_records_skips_repeated_record(tmp_path, image_factory):
    image_factory("MS_Test_1/1.png")
    write_record(tmp_path / "one.xml", year=1300, shelfmark="MS. Test 1")
    write_record(tmp_path / "two.xml", year=1300, shelfmark="MS. Test 1")
    (skipped_page,) = load_corpus(tmp_path).skipped
    assert skipped_page.reason == "two.xml repeats one.xml"


def test_match_tei_records_skips_page_of_conflicting_records(tmp_path, image_factory):
    image_factory("MS_Test_1/1.png", "MS_Test_2/1.png")
    write_record(tmp_path / "one.xml", year=1300, shelfmark="MS. Test 1")
    write_record(tmp_path / "two.xml", year=1400, shelfmark="MS. Test 1")
    write_record(tmp_path / "valid.xml", year=1500, shelfmark="MS. Test 2")
    corpus = load_corpus(tmp_path)
    assert get_dates_by_file(corpus) == {"MS_Test_2/1.png": "1500"}
    assert [page.reason for page in corpus.skipped] == ["two.xml and one.xml assign different dates: 1400, and 1300"]


@pytest.mark.parametrize(
    ("surface", "expected_dates"),
    [
        ('<surface n="1"><desc>0003r</desc>{graphic}</surface>', "1320"),
        ('<surface n="3r"><desc>An initial</desc>{graphic}</surface>', "1320"),
        ('<surface n="1" xml:id="s"><zone>{graphic}</zone></surface>', "1320"),
        ('<surface n="1"><desc>0001r-FFl</desc>{graphic}</surface>', "1300 to 1320"),
        ('<surface n="3">{graphic}</surface>', "1300 to 1320"),
    ],
)
def test_match_tei_records_reads_no_folio_from_scan_counter(tmp_path, image_factory, surface, expected_dates):
    image_factory("scan.png")
    facsimile = "<facsimile>" + surface.format(graphic='<graphic url="scan.png"/>') + "</facsimile>"
    transcription = '<text><body><pb n="4v" facs="#s"/></body></text>'
    corpus = load_with_record(tmp_path, make_record(TWO_PARTS, after_header=facsimile + transcription))
    assert get_dates_by_file(corpus) == {"scan.png": expected_dates}


def test_match_tei_records_applies_base_to_facs_pointer(tmp_path, image_factory):
    image_factory("scans/a.png")
    body = make_part("I", years=(1100, 1100), attributes='facs="#zone"') + make_part("II", years=(1500, 1500))
    facsimile = (
        '<facsimile xml:base="scans/"><surface><graphic url="a.png"/><zone xml:id="zone"/></surface></facsimile>'
    )
    corpus = load_with_record(tmp_path, make_record(body, after_header=facsimile))
    assert (get_dates_by_file(corpus), corpus.skipped) == ({"scans/a.png": "1100"}, [])


def test_match_tei_records_prefers_largest_image_to_pdf(tmp_path, server):
    server.responses["/full"] = [make_jpeg(40, 60)]
    graphics = (
        '<graphic mimeType="pdf" url="document"/><graphic url="document.pdf"/>'
        '<graphic mimeType="jpg" url="small" width="20px"/><graphic mimeType="jpg" url="full" width="40px"/>'
    )
    facsimile = f'<facsimile xml:base="{server.url}/"><surface>{graphics}</surface></facsimile>'
    (entry,) = load_with_record(tmp_path, make_record(TWO_PARTS, after_header=facsimile)).entries
    assert entry.page.read().grey.shape == (60, 40)


def test_match_tei_records_reads_graphic_that_is_iiif_base_uri(tmp_path, server):
    server.default_handler = make_image_service(3, id=f"{server.url}/a", protocol="http://iiif.io/api/image")
    server.responses["/a"] = [make_redirect("/a/info.json")]
    facsimile = f'<facsimile><surface n="3r"><graphic url="{server.url}/a"/></surface></facsimile>'
    (entry,) = load_with_record(tmp_path, make_record(TWO_PARTS, after_header=facsimile)).entries
    assert (entry.dates, entry.page.read().grey.shape) == (DateRange(1320, 1320), (60, 40))


def test_match_tei_records_dates_canvases_of_manifest_in_idno(tmp_path, server):
    labels = ["1v.[02.wl.0000]", "fol. [3]r", "f. 003v - 004", "f. 002v - 003", "1"]
    manifest = make_manifest(3, [{"id": f"{server.url}/{index}.jpg"} for index in range(len(labels))])
    for canvas, label in zip(manifest["items"], labels, strict=True):
        canvas["label"] = {"none": [label]}
    server.responses["/book"] = [manifest]
    document = make_record(TWO_PARTS).replace('type="shelfmark"', f'type="shelfmark" facs="{server.url}/book"')
    dates = [str(entry.dates) for entry in load_with_record(tmp_path, document).entries]
    assert dates == ["1300", "1320", "1320", "1300 to 1320", "1300 to 1320"]


ITEM_TEMPLATE = "<msContents><msItem>{}</msItem></msContents>"
SUPPORT_TEMPLATE = "<physDesc><objectDesc><supportDesc>{}</supportDesc></objectDesc></physDesc>"


@pytest.mark.parametrize(
    ("content", "label"),
    [
        (
            ITEM_TEMPLATE.format('<locus from="3ra" to="9vb"/>')
            + SUPPORT_TEMPLATE.format('<extent><measure type="blank"/><locus from="10r" to="10v"/></extent>'),
            "5v",
        ),
        (SUPPORT_TEMPLATE.format('<support><p><locus from="3r" to="9v"/><material/></p></support>'), "5v"),
        (SUPPORT_TEMPLATE.format('<collation><list><item><locus from="3r" to="9v"/></item></list></collation>'), "5v"),
        (ITEM_TEMPLATE.format('<locus target="#3r #5v"/>'), "5v"),
        (ITEM_TEMPLATE.format('<locus from="3r:1-9" to="9v:30"/>'), "5v"),
        (ITEM_TEMPLATE.format('<locus from="3" to="9" scheme="pages"/>'), "5"),
    ],
)
def test_match_tei_records_finds_part_by_each_form_of_locus(tmp_path, image_factory, content, label):
    image_factory("scan.png")
    body = make_part("I", years=(1300, 1300), folios=("1r", "2v"))
    body += f"<msPart>{content}{make_dated_origin(1320, 1320)}</msPart>"
    facsimile = f'<facsimile><surface n="{label}"><graphic url="scan.png"/></surface></facsimile>'
    corpus = load_with_record(tmp_path, make_record(body, after_header=facsimile))
    assert get_dates_by_file(corpus) == {"scan.png": "1320"}


def test_match_tei_records_skips_page_that_may_be_in_later_part(tmp_path, image_factory):
    image_factory(*(f"MS_Test_1/{stem}.png" for stem in ("f1r", "f11r", "f30r", "scan_7")))
    body = make_dated_origin(1300, 1300) + make_part("I", years=(1300, 1300), folios=(1, 9))
    body += make_part("II", years=(1700, 1700), folios=(10, 20))
    corpus = load_with_record(tmp_path, make_record(body))
    assert [str(entry.dates) for entry in corpus.entries] == ["1300", "1700", "1300"]
    assert [(page.file, "parts differ" in page.reason) for page in corpus.skipped] == [("MS_Test_1/scan_7.png", True)]


def test_match_tei_records_keeps_date_of_text_block_beside_insert(tmp_path, image_factory):
    image_factory("MS_Test_1/scan_7.png")
    body = make_dated_origin(1400, 1400) + make_part("Endleaf", years=(1100, 1100))
    assert get_dates_by_file(load_with_record(tmp_path, make_record(body))) == {"MS_Test_1/scan_7.png": "1400"}


@pytest.mark.parametrize(
    ("manuscript_has_link", "expected_dates"),
    [(True, ["1300", "1320", "1300 to 1320"]), (False, ["1300", "1320", "1320"])],
)
def test_match_tei_records_divides_manifest_that_one_part_links(tmp_path, server, manuscript_has_link, expected_dates):
    manifest = make_manifest(3, [{"id": f"{server.url}/{index}.jpg"} for index in range(3)])
    for canvas, label in zip(manifest["items"], ["1r", "3r", "detail"], strict=True):
        canvas["label"] = {"none": [label]}
    server.responses["/manifest"] = [manifest]
    link = f'<additional><surrogates><ref target="{server.url}/manifest"/></surrogates></additional>'
    body = TWO_PARTS.removesuffix("</msPart>") + f"{link}</msPart>"
    corpus = load_with_record(tmp_path, make_record(link + body if manuscript_has_link else body))
    assert [str(entry.dates) for entry in corpus.entries] == expected_dates
