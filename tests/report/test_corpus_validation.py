import io

import pytest
from rich.console import Console

from mdating.corpus.validation import validate_corpus
from mdating.report.corpus_validation import print_validation
from tests.helpers.catalogues import load_corpus_with_defects, load_hijri_corpus
from tests.helpers.page_files import make_image_factory


def render_validation(corpus):
    output = io.StringIO()
    print_validation(validate_corpus(corpus), Console(file=output, width=200))
    return output.getvalue()


@pytest.fixture(scope="module")
def output_with_defects(tmp_path_factory):
    root = tmp_path_factory.mktemp("corpus")
    return render_validation(load_corpus_with_defects(root, make_image_factory(root)))


@pytest.fixture(scope="module")
def small_hijri_corpus_output(tmp_path_factory):
    root = tmp_path_factory.mktemp("hijri_corpus")
    corpus = load_hijri_corpus(root, make_image_factory(root), manuscript_count=5, writer_count=5, year_count=2)
    return render_validation(corpus)


@pytest.mark.parametrize("expected_text", ["[/missing] .png", "[red]extra.png", "[1500]"])
def test_print_validation_prints_markup_literally_without_control_characters(output_with_defects, expected_text):
    assert expected_text in output_with_defects


def test_print_validation_lists_conflicting_duplicates(output_with_defects):
    assert "a.png, copy.png" in output_with_defects
    assert "conflict" in output_with_defects


def test_print_validation_reports_insufficient_corpus(output_with_defects):
    assert "Not enough to evaluate" in output_with_defects


def test_print_validation_lists_hijri_centuries(small_hijri_corpus_output):
    assert "8th century AH" in small_hijri_corpus_output


def test_print_validation_warns_about_unreliable_intervals(small_hijri_corpus_output):
    assert "Reliable intervals require" in small_hijri_corpus_output


def test_print_validation_reports_sufficient_corpus(small_hijri_corpus_output):
    assert "Enough to evaluate: 5 independent groups" in small_hijri_corpus_output
