import pytest

from benchmarks.reliability.inputs import BenchmarkInputs
from mdating.corpus.synthetic.handwriting import generate_page
from mdating.inference.model_file import SHIPPED_MODEL_PATH

# The shipped model was trained on a manuscript of the first name.
CATALOGUE = """file,manuscript,not_before,not_after,collection
0.png,bnf-lat-17226,601,700,seen
1.png,second,1201,1300,seen
2.png,third,1301,1400,unseen
3.png,third,1301,1400,unseen
"""


@pytest.fixture(scope="session")
def benchmark_inputs(tmp_path_factory):
    """The shipped model, and four generated pages of which one manuscript is in a held-out collection."""
    data_directory = tmp_path_factory.mktemp("data")
    corpus_directory = data_directory / "latin-wide"
    corpus_directory.mkdir()
    for page_index in range(4):
        generate_page(0.5, 1, page_index).crop((50, 50, 550, 550)).save(corpus_directory / f"{page_index}.png")
    catalogue_path = corpus_directory / "catalogue.csv"
    catalogue_path.write_text(CATALOGUE)
    return BenchmarkInputs(
        data_directory=data_directory, model_path=SHIPPED_MODEL_PATH, latin_catalogue_path=catalogue_path
    )
