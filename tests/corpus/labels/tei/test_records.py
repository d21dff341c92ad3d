import pytest

from mdating.corpus.calendars import DateRange
from mdating.corpus.labels.tei.reader import read_tei_records
from mdating.errors import MdatingError
from tests.helpers.tei_records import load_with_record, make_dated_origin, make_origin, make_record

BODLEIAN_UUID = "01234567-89ab-cdef-0123-456789abcdef"
E_CODICES_BASE_ATTRIBUTE = 'xml:base="https://www.e-codices.ch/de/list/one/csg/0001"'


def make_surrogates(**urls_by_subtype):
    entries = [f'<bibl subtype="{subtype}"><ref target="{url}"/></bibl>' for subtype, url in urls_by_subtype.items()]
    return f"<additional><surrogates>{''.join(entries)}</surrogates></additional>"


def read_record(directory, document):
    """Parse a document without matching it to pages, so that none of its URLs is requested."""
    path = directory / "record.xml"
    path.write_text(document, "utf-8")
    (record,) = read_tei_records([path]).records
    return record


@pytest.mark.parametrize(
    ("body", "expected_years"),
    [
        (
            '<head><origDate notBefore="0900" notAfter="0999">10. Jh.</origDate></head>' + make_origin("Chur"),
            (900, 999),
        ),
        (
            '<physDesc><binding><origDate when="1750"/></binding></physDesc>' + make_dated_origin(1300, 1325),
            (1300, 1325),
        ),
        ('<history><origin notBefore="1300" notAfter="1325">Paris, as is MS. 1500</origin></history>', (1300, 1325)),
        ('<history><origin when="1300">For Hugh, born <date when="1250"/></origin></history>', (1300, 1300)),
        (make_origin('<date when="1300"/> (<bibl>Ker <date when="1964"/></bibl>)'), (1300, 1300)),
    ],
)
def test_parse_records_finds_date_of_writing(tmp_path, image_factory, body, expected_years):
    image_factory("MS_Test_1/1.png")
    (entry,) = load_with_record(tmp_path, make_record(body)).entries
    assert entry.dates == DateRange(*expected_years)


def test_parse_records_ignores_date_of_provenance(tmp_path, image_factory):
    image_factory("MS_Test_1/1.png")
    with pytest.raises(MdatingError, match=r"record\.xml.*no date in the catalogue"):
        load_with_record(tmp_path, make_record('<history><provenance><date when="1600"/></provenance></history>'))


def test_parse_records_adds_e_codices_code_to_names(tmp_path):
    record = read_record(tmp_path, make_record("", root_attributes=E_CODICES_BASE_ATTRIBUTE))
    assert "csg-0001" in record.manuscript.names


def test_parse_records_normalizes_accents_of_shelfmark(tmp_path, image_factory):
    image_factory("Gen\u00e8ve 1/1.png")
    document = make_record(make_dated_origin(1300, 1325), shelfmark="Gene\u0300ve 1")
    (entry,) = load_with_record(tmp_path, document).entries
    assert entry.columns["shelfmark"] == "Gen\u00e8ve 1"


@pytest.mark.parametrize(
    ("body", "root_attributes", "expected_url"),
    [
        (
            make_surrogates(
                partial="https://example.org/iiif/slides",
                full=f"https://digital.bodleian.ox.ac.uk/objects/{BODLEIAN_UUID}/",
            ),
            "",
            f"https://iiif.bodleian.ox.ac.uk/iiif/manifest/{BODLEIAN_UUID}.json",
        ),
        (
            make_surrogates(partial="https://example.org/iiif/7", full="https://example.org/shop"),
            "",
            "https://example.org/iiif/7",
        ),
        (
            make_surrogates(full="http://cudl.lib.cam.ac.uk/view/MS-OR-00001/1"),
            "",
            "https://cudl.lib.cam.ac.uk/iiif/MS-OR-00001",
        ),
        (
            make_surrogates(full="https://gallica.bnf.fr/ark:/12148/btv1b1/f3.item"),
            "",
            "https://gallica.bnf.fr/iiif/ark:/12148/btv1b1/manifest.json",
        ),
        (
            "",
            E_CODICES_BASE_ATTRIBUTE,
            "https://www.e-codices.unifr.ch/metadata/iiif/csg-0001/manifest.json",
        ),
        (
            make_surrogates(full="https://www.e-codices.unifr.ch/en/searchresult/list/one/fmb/cb-0601a"),
            "",
            "https://www.e-codices.unifr.ch/metadata/iiif/fmb-cb-0601a/manifest.json",
        ),
        (
            "",
            'xml:id="eCod_csg-0001_Author"',
            "https://www.e-codices.unifr.ch/metadata/iiif/csg-0001/manifest.json",
        ),
    ],
)
def test_parse_records_converts_viewer_url_to_manifest_url(tmp_path, body, root_attributes, expected_url):
    record = read_record(tmp_path, make_record(body, root_attributes=root_attributes))
    assert record.manuscript.facsimile_urls == [expected_url]


@pytest.mark.parametrize(
    ("template", "expected_years"),
    [
        ("{main}; <origDate {bounds}>additions, 15th century</origDate>", (900, 925)),
        ("{main}; <origDate {bounds}>15. Jh. (Nachträge)</origDate>", (900, 925)),
        ('{main}; <origDate type="binding" {bounds}/>', (900, 925)),
        ("{main}, with glosses of the <origDate {bounds}/>", (900, 925)),
        ("<origDate {bounds}/> (additions), {main} (text)", (900, 925)),
        ("<p>Flyleaves: <origDate {bounds}/></p><p>Text: {main}</p>", (900, 925)),
        ("Text and gloss were written in {main}", (900, 925)),
        ("{main} and <origDate {bounds}>15th century, with later additions</origDate>", (900, 1500)),
    ],
)
def test_parse_records_ignores_only_dates_of_additions(tmp_path, template, expected_years):
    content = template.format(main='<origDate from="0900" to="0925"/>', bounds='from="1400" to="1500"')
    record = read_record(tmp_path, make_record(make_origin(content)))
    assert record.manuscript.origin.dates == DateRange(*expected_years)
