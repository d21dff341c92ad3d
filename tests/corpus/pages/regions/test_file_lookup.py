import pytest

from mdating.corpus.pages import list_pages
from mdating.corpus.pages.regions.file_lookup import find_regions_file
from mdating.errors import UnreadablePageError

ALTO_XML = (
    '<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"><Layout><Page WIDTH="96" HEIGHT="64">'
    '<TextBlock HPOS="0" VPOS="0" WIDTH="48" HEIGHT="32"/></Page></Layout></alto>'
)
METADATA_XML = "<mods>a metadata record that is not well-formed"
REGIONS_FILE_NAMES = ["f.1r.png.xml", "f.1r.alto.xml", "page/f.1r.xml", "f.1r.mufichecker.xml", "f.1r.alto"]


def write_utf16_alto(path):
    path.parent.mkdir(exist_ok=True)
    path.write_text(ALTO_XML, encoding="utf-16")


def test_find_regions_file_ignores_other_xml(tmp_path, page):
    (tmp_path / "f.1r.xml").write_text(METADATA_XML)
    assert page.read().text_mask is None


@pytest.mark.parametrize("name", REGIONS_FILE_NAMES)
def test_find_regions_file_accepts_each_naming_scheme(tmp_path, page, name):
    (tmp_path / "f.1r.xml").write_text(METADATA_XML)
    write_utf16_alto(tmp_path / name)
    assert page.read().text_mask.any()


@pytest.mark.parametrize("name", REGIONS_FILE_NAMES)
def test_compute_digest_includes_regions_file(tmp_path, page, name):
    digest_without_regions = page.compute_digest()
    write_utf16_alto(tmp_path / name)
    assert page.compute_digest() != digest_without_regions


def test_find_regions_file_ignores_file_of_other_image(tmp_path, page, image_factory):
    image_factory("f.1r.detail.png")
    (tmp_path / "f.1r.detail.xml").write_text(ALTO_XML)
    assert page.read().text_mask is None


def test_find_regions_file_rejects_several_tagged_files(tmp_path, page):
    (tmp_path / "f.1r.kraken.xml").write_text(ALTO_XML)
    (tmp_path / "f.1r.mufichecker.xml").write_text(ALTO_XML)
    with pytest.raises(UnreadablePageError, match=r"several regions files, f\.1r\.kraken\.xml and f\.1r\.mufichecker"):
        page.read()


def test_find_regions_file_rejects_empty_file(tmp_path, page):
    (tmp_path / "f.1r.xml").touch()
    with pytest.raises(UnreadablePageError, match=r"f\.1r\.xml is empty"):
        page.read()


def write_page_xml(path, image_name, *, region_ids=("r1",), alternative_name=None):
    content = f'<AlternativeImage filename="{alternative_name}"/>' if alternative_name else ""
    content += "".join(f'<TextRegion id="{name}"><Coords points="0,0 8,0 8,4"/></TextRegion>' for name in region_ids)
    path.parent.mkdir(exist_ok=True)
    path.write_text(
        f'<PcGts><Page imageFilename="{image_name}" imageWidth="8" imageHeight="8">{content}</Page></PcGts>'
    )


@pytest.mark.parametrize(
    ("regions_name", "reference"),
    [
        ("OCR-D-SEG/SEG_1.xml", "scans/f1.png"),
        ("segmentation/1.xml", "..\\scans\\f1.png"),
        ("scans/export.xml", "D:/elsewhere/f1.png"),
        ("scans/layout/1.xml", "f1.png"),
        ("PAGE/f1.xml", "f1.png"),
    ],
)
def test_find_regions_file_follows_image_reference(tmp_path, image_factory, regions_name, reference):
    (image_path,) = image_factory("scans/f1.png")
    write_page_xml(tmp_path / regions_name, reference)
    assert find_regions_file(image_path) == tmp_path / regions_name


def test_find_regions_file_follows_alto_file_name(tmp_path, image_factory):
    (image_path,) = image_factory("scans/f1.png")
    source = "<sourceImageInformation><fileName> f1.png </fileName></sourceImageInformation>"
    (tmp_path / "scans/1.xml").write_text(ALTO_XML.replace("<Layout>", f"<Description>{source}</Description><Layout>"))
    assert find_regions_file(image_path) == tmp_path / "scans/1.xml"


@pytest.mark.parametrize("regions_name", ["b/f1.xml", "c/f1.xml", "page/f1.xml"])
def test_find_regions_file_ignores_reference_that_may_mean_another_manuscript(tmp_path, image_factory, regions_name):
    image_path, _ = image_factory("a/f1.png", "b/f1.png")
    write_page_xml(tmp_path / regions_name, "f1.png")
    assert find_regions_file(image_path) is None


class TestOcrdWorkspace:
    @pytest.fixture(autouse=True)
    def binarization_step(self, tmp_path, image_factory):
        image_factory("OCR-D-IMG/1.png", "OCR-D-BIN/1.IMG-BIN.png")
        write_page_xml(
            tmp_path / "OCR-D-BIN/BIN_1.xml",
            "OCR-D-IMG/1.png",
            region_ids=(),
            alternative_name="OCR-D-BIN/1.IMG-BIN.png",
        )

    def test_derived_image_is_not_a_page(self, tmp_path):
        assert [page.path.name for page in list_pages(tmp_path)] == ["1.png"]

    def test_derived_image_is_a_page_without_its_source(self, tmp_path):
        assert [page.path.name for page in list_pages(tmp_path / "OCR-D-BIN")] == ["1.IMG-BIN.png"]

    def test_step_without_regions_is_ignored(self, tmp_path):
        assert list_pages(tmp_path)[0].read().text_mask is None

    def test_most_detailed_step_is_used(self, tmp_path):
        write_page_xml(tmp_path / "OCR-D-SEG/SEG_1.xml", "OCR-D-IMG/1.png")
        write_page_xml(tmp_path / "OCR-D-OCR/OCR_1.xml", "OCR-D-IMG/1.png", region_ids=("r1", "r2"))
        assert [region.name for region in list_pages(tmp_path)[0].read_text_regions((8, 8))] == ["r1", "r2"]
