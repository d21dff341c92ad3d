import pytest

from mdating.errors import MdatingError
from mdating.training.networks.page_analysis.dataset import load_page_analysis_dataset
from tests.helpers.text_images import get_multiscript_font_path, render_stroke_lines

HEADER = "file,script,printed,patchy,footer,part"


@pytest.fixture
def data_directory(tmp_path):
    render_stroke_lines().crop((0, 0, 400, 500)).save(tmp_path / "page.png")
    return tmp_path


def load_dataset(data_directory, lines, *, font_paths=(), typeset_page_count=0):
    page_list = data_directory / "pages.csv"
    page_list.write_text("\n".join(lines))
    return load_page_analysis_dataset(
        data_directory,
        page_list=page_list,
        font_paths=font_paths,
        generated_page_count=0,
        typeset_page_count=typeset_page_count,
    )


def test_load_page_analysis_dataset_groups_training_rows_by_source(data_directory):
    lines = [HEADER, "page.png,Latin,,,,train", "page.png,Latin,yes,,,train", "page.png,Hebrew,,,,test"]

    assert load_dataset(data_directory, lines).page_counts == {"Latin": 1, "print": 1}


def test_load_page_analysis_dataset_crops_footer(data_directory):
    (page,) = load_dataset(data_directory, [HEADER, "page.png,Latin,,,100,train"]).pages

    assert page.grey.size == (400, 400)


def test_load_page_analysis_dataset_finds_fonts_in_directory(data_directory):
    get_multiscript_font_path().copy_into(data_directory)

    dataset = load_dataset(data_directory, [HEADER], font_paths=[data_directory], typeset_page_count=2)

    assert dataset.page_counts == {"pen Greek": 1}


def test_load_page_analysis_dataset_reports_missing_fonts(data_directory):
    with pytest.raises(MdatingError, match=r"page_analysis\.fonts has no font for Latin"):
        load_dataset(data_directory, [HEADER], typeset_page_count=10)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["file,script"], "is missing the required columns printed, patchy, footer, part"),
        ([HEADER, "page.png,Runic,,,,train"], "the script of page.png must be one of"),
        ([HEADER, "page.png,Latin,,,tall,train"], "must be an integer number of pixels"),
        ([HEADER, "page.png,Latin,,,500,train"], "must be less than its height"),
        ([HEADER, "missing.png,Latin,,,,train"], "Cannot read the listed page"),
        ([HEADER], "No lines of text were found"),
    ],
)
def test_load_page_analysis_dataset_reports_invalid_page_list(data_directory, lines, message):
    with pytest.raises(MdatingError, match=message):
        load_dataset(data_directory, lines)


def test_sampling_weights_divide_source_weight_among_its_pages(data_directory):
    lines = [HEADER, "page.png,Greek,,,,train", "page.png,Greek,,,,train", "page.png,Hebrew,,,,train"]

    assert load_dataset(data_directory, lines).sampling_weights == pytest.approx([0.015, 0.015, 0.04])
