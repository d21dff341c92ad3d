import pytest

from mdating.corpus.pages import xml_reader
from mdating.corpus.pages.regions.reader import read_regions
from mdating.errors import UnreadablePageError


def make_alto(blocks, *, page_size='WIDTH="96" HEIGHT="64"', unit="pixel"):
    return (
        '<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#">'
        f"<Description><MeasurementUnit>{unit}</MeasurementUnit></Description>"
        '<Tags><OtherTag ID="graphic" LABEL="GraphicZone:illustration"/><OtherTag ID="plate" LABEL="Illustration"/>'
        '<OtherTag ID="caption" LABEL="image-caption"/></Tags>'
        f"<Layout><Page {page_size}><PrintSpace>{blocks}</PrintSpace></Page></Layout></alto>"
    )


def make_alto_polygon_block(points, *, attributes=""):
    return f'<TextBlock {attributes}><Shape><Polygon POINTS="{points}"/></Shape></TextBlock>'


def make_page_xml(regions):
    """Return a PAGE document whose page has twice the width and height of the image."""
    return (
        '<PcGts xmlns="http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15">'
        f'<Page imageWidth="192" imageHeight="128">{regions}</Page></PcGts>'
    )


# ALTO boxes and PAGE polygons of the top left quadrant, of the full page, and of zeros.
QUADRANT_BOX = 'HPOS="0" VPOS="0" WIDTH="48" HEIGHT="32"'
FULL_BOX = 'HPOS="0" VPOS="0" WIDTH="96" HEIGHT="64"'
ZERO_BOX = 'HPOS="0" VPOS="0" WIDTH="0" HEIGHT="0"'
QUADRANT_COORDS = '<Coords points="0,0 96,0 96,64 0,64"/>'
FULL_COORDS = '<Coords points="0,0 192,0 192,128 0,128"/>'
ZERO_COORDS = '<Coords points="0,0 0,0 0,0 0,0"/>'
QUADRANT_BLOCK = f"<TextBlock {QUADRANT_BOX}/>"
QUADRANT_LINE = f"<TextLine>{QUADRANT_COORDS}</TextLine>"
QUADRANT_REGION = f"<TextRegion>{QUADRANT_COORDS}</TextRegion>"

# In each of these documents, the text is the top left quadrant of the page.
QUADRANT_DOCUMENTS = {
    "ALTO box": make_alto(f"{QUADRANT_BLOCK}<Illustration {FULL_BOX}/>"),
    "ALTO polygon with spaces": make_alto(make_alto_polygon_block("0 0 48 0 48 32 0 32")),
    "ALTO polygon with commas, beyond the page": make_alto(make_alto_polygon_block("-9,-9 48.0,-9 48,32 -9,32")),
    "ALTO box of zeros": make_alto(f"<TextBlock {ZERO_BOX}><TextLine {QUADRANT_BOX}/></TextBlock>"),
    "ALTO polygon of zeros": make_alto(make_alto_polygon_block("0 0 0 0 0 0", attributes=QUADRANT_BOX)),
    "ALTO lines only": make_alto(f"<TextBlock><TextLine {QUADRANT_BOX}/></TextBlock>"),
    "ALTO illustration with caption": make_alto(
        f'<TextBlock TAGREFS="caption" {QUADRANT_BOX}/><TextBlock TAGREFS="plate" {FULL_BOX}/>'
    ),
    "ALTO graphic zone": make_alto(f'{QUADRANT_BLOCK}<TextBlock TAGREFS="graphic" {FULL_BOX}/>'),
    "ALTO in tenths of a millimetre": make_alto(
        make_alto_polygon_block("0 0 480 0 480 320 0 320"), page_size='WIDTH="960" HEIGHT="640"', unit="mm10"
    ),
    "ALTO without page size": make_alto(QUADRANT_BLOCK, page_size=""),
    "PAGE image region": make_page_xml(
        f'{QUADRANT_REGION}<ImageRegion><Coords points="0,0 192,0 192,128"/></ImageRegion>'
    ),
    "PAGE Point elements": make_page_xml(
        '<TextRegion><Coords><Point x="0" y="0"/><Point x="96" y="0"/><Point x="96" y="64"/>'
        '<Point x="0" y="64"/></Coords></TextRegion>'
    ),
    "PAGE table cell": make_page_xml(
        f"<TableRegion>{FULL_COORDS}<TableCell>{QUADRANT_COORDS}{QUADRANT_LINE}</TableCell></TableRegion>"
    ),
    "PAGE table of regions": make_page_xml(f"<TableRegion>{FULL_COORDS}{QUADRANT_REGION}</TableRegion>"),
    "PAGE table without cells": make_page_xml(f"<TableRegion>{QUADRANT_COORDS}</TableRegion>"),
    "PAGE region of zeros": make_page_xml(f"<TextRegion>{ZERO_COORDS}{QUADRANT_LINE}</TextRegion>"),
    "PAGE words only": make_page_xml(
        f"<TextRegion>{ZERO_COORDS}<TextLine>{ZERO_COORDS}<Word>{QUADRANT_COORDS}</Word></TextLine></TextRegion>"
    ),
    "PAGE drop capital": make_page_xml(
        f'<TextRegion type="drop-capital">{FULL_COORDS}<TextLine>{FULL_COORDS}</TextLine></TextRegion>{QUADRANT_REGION}'
    ),
    "PAGE text inside graphic zone": make_page_xml(
        f'<TextRegion custom="readingOrder {{index:0;}} structure {{type:GraphicZone;}}">{FULL_COORDS}'
        f"{QUADRANT_REGION}</TextRegion>"
    ),
}

# Each document, and the expected part of its error message.
INVALID_DOCUMENTS = {
    "truncated": (make_alto(QUADRANT_BLOCK)[:-20], "cannot use the regions in f.1r.xml"),
    "entity": ('<!DOCTYPE alto [<!ENTITY a "b">]>' + make_alto("&a;"), "entities"),
    "unknown encoding": (
        '<?xml version="1.0" encoding="ANSI"?>' + make_alto(QUADRANT_BLOCK),
        "cannot use the regions in f.1r.xml",
    ),
    "odd coordinate count": (make_alto(make_alto_polygon_block("0 0 1 1 2 2 3")), "pairs of finite numbers"),
    "other aspect ratio": (
        make_alto("", page_size='WIDTH="64" HEIGHT="96"'),
        "64 x 96 must have the aspect ratio of the image, 96 x 64",
    ),
    "physical unit without page size": (make_alto("", page_size="", unit="mm10"), "no page size"),
    "no unit or page size": (
        make_alto(QUADRANT_BLOCK, page_size="", unit=""),
        "f.1r.xml: the file declares no MeasurementUnit and no page size",
    ),
    "larger image": (
        make_alto(make_alto_polygon_block("0 0 900 0 900 600"), page_size=""),
        "exceed the image size 96 x 64",
    ),
    "text outside page": (
        make_alto(make_alto_polygon_block("200 200 900 200 900 600")),
        "no text element has a polygon",
    ),
    "only zeros": (make_page_xml(f"<TextRegion>{ZERO_COORDS}</TextRegion>"), "no text element has a polygon"),
}


@pytest.mark.parametrize("document", QUADRANT_DOCUMENTS.values(), ids=QUADRANT_DOCUMENTS.keys())
@pytest.mark.parametrize("max_pixels", [None, 48 * 32])
def test_read_masks_only_text_regions(tmp_path, page, document, max_pixels):
    (tmp_path / "f.1r.xml").write_text(document)

    image = page.read(max_pixels)

    mask = image.text_mask
    assert mask.shape == image.grey.shape
    assert mask.dtype == bool
    half_height = mask.shape[0] // 2
    half_width = mask.shape[1] // 2
    assert mask[:half_height, :half_width].all()
    assert not mask[half_height + 1 :].any()
    assert not mask[:, half_width + 1 :].any()


def test_read_returns_empty_mask_for_page_without_text(tmp_path, page):
    (tmp_path / "f.1r.xml").write_text(make_alto(f'<TextBlock TAGREFS="plate" {QUADRANT_BOX}/><TextBlock ID="dummy"/>'))
    assert not page.read().text_mask.any()


@pytest.mark.parametrize(("document", "expected_message"), INVALID_DOCUMENTS.values(), ids=INVALID_DOCUMENTS.keys())
def test_read_regions_rejects_invalid_document(tmp_path, page, document, expected_message):
    (tmp_path / "f.1r.xml").write_text(document)
    with pytest.raises(UnreadablePageError, match=expected_message):
        page.read()


def test_read_regions_rejects_oversized_file(tmp_path, page, monkeypatch):
    monkeypatch.setattr(xml_reader, "MAX_XML_BYTES", 1000)
    (tmp_path / "f.1r.xml").write_text(make_alto(" " * 1000))
    with pytest.raises(UnreadablePageError, match="exceeds the limit"):
        page.read()


@pytest.mark.parametrize(
    ("container", "attributes", "expected_names"),
    [
        ("ComposedBlock", 'TYPE="Illustration"', []),
        ("ComposedBlock", 'TAGREFS="picture"', []),
        ("ComposedBlock", 'TYPE="table"', ["nested"]),
        ("ImageRegion", "", []),
        ("GraphicRegion", 'type="stamp"', []),
        ("GraphicRegion", 'type="frame"', ["nested"]),
    ],
)
def test_read_regions_omits_text_inside_picture(tmp_path, container, attributes, expected_names):
    block = '<TextBlock ID="nested" HPOS="0" VPOS="0" WIDTH="4" HEIGHT="4"/>'
    (tmp_path / "page.xml").write_text(
        '<alto><Tags><LayoutTag ID="picture" LABEL="Map"/></Tags>'
        f'<Page WIDTH="8" HEIGHT="8"><{container} {attributes}>{block}</{container}></Page></alto>'
    )
    regions = read_regions(tmp_path / "page.xml", page_number=1, image_size=(8, 8))
    assert [region.name for region in regions] == expected_names
