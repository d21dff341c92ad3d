"""The label that names a corpus in model cards, metrics and exported files."""

from mdating.corpus.corpus import Corpus

#: Replaces the name of a generated corpus, so that its scores are not mistaken for scores on real manuscripts.
GENERATED_DATA_LABEL = "generated sample (not KERTAS, MPS or any real manuscripts)"


def get_data_label(corpus: Corpus) -> str:
    """Get the label that names a corpus in outputs.

    Args:
        corpus: The corpus that a model is trained or evaluated on.

    Returns:
        `GENERATED_DATA_LABEL` if its pages are generated, and otherwise its name.
    """
    if corpus.is_generated:
        return GENERATED_DATA_LABEL
    return corpus.name
