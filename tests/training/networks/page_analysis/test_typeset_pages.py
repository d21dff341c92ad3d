import pytest

from mdating.errors import MdatingError
from mdating.ink.page_analysis.network import SCRIPTS
from mdating.training.networks.page_analysis.fonts import list_font_faces
from mdating.training.networks.page_analysis.typeset_pages import generate_labelled_typeset_page
from tests.helpers.text_images import get_multiscript_font_path


@pytest.fixture(scope="module")
def faces():
    return list_font_faces([get_multiscript_font_path()])


def test_list_font_faces_lists_each_script_of_font(faces):
    assert {"Latin", "Greek", "Hebrew", "Arabic", "Armenian"} <= {face.script for face in faces}


def test_script_class_maps_unnamed_scripts_to_other(faces):
    assert {face.script_class for face in faces} == set(SCRIPTS)


def test_list_font_faces_reports_invalid_font(tmp_path):
    (tmp_path / "font.ttf").write_text("not a font")

    with pytest.raises(MdatingError, match="Cannot read the font"):
        list_font_faces([tmp_path / "font.ttf"])


@pytest.fixture(scope="module")
def greek_pages_by_handwritten(faces):
    face = next(face for face in faces if face.script == "Greek")
    return {
        handwritten: generate_labelled_typeset_page(face, seed=0, handwritten=handwritten)
        for handwritten in (False, True)
    }


@pytest.mark.parametrize("handwritten", [False, True])
def test_generate_labelled_typeset_page_labels_script(greek_pages_by_handwritten, handwritten):
    assert SCRIPTS[greek_pages_by_handwritten[handwritten].script_index] == "Greek"


@pytest.mark.parametrize(("handwritten", "expected_is_printed"), [(False, True), (True, False)])
def test_generate_labelled_typeset_page_sets_is_printed(greek_pages_by_handwritten, handwritten, expected_is_printed):
    assert greek_pages_by_handwritten[handwritten].is_printed is expected_is_printed
