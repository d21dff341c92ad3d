"""The names of the methods that a model is compared with. They are keys in `metrics.json`, and rows in reports."""

from collections.abc import Collection

#: Predicts the median date for every page.
MEDIAN_BASELINE = "always the median"

#: Learns from a thumbnail that is too small to read, so a good score means that the photographs reveal the dates.
THUMBNAIL_BASELINE = "thumbnail"

#: The model's settings on folds that divide manuscripts, which measures how much that leakage would add.
PAGE_SPLIT_CONTROL = "pages shuffled"

#: The base model of a run, without training on the run's corpus.
BASE_MODEL_BASELINE = "the base alone"

#: The run's pipeline, trained without the base model's manuscripts.
NO_TRANSFER_BASELINE = "without the base"

#: The thumbnail baseline on folds that divide manuscripts.
THUMBNAIL_PAGE_SPLIT_CONTROL = f"{THUMBNAIL_BASELINE}, {PAGE_SPLIT_CONTROL}"

#: The conditions of the papers' ablations, which are the columns of their tables.
NON_AUGMENTED = "non-augmented"
AUGMENTED = "augmented"
UNSUPERVISED = "unsupervised"
SUPERVISED = "supervised"

_RESERVED_NAMES = (
    MEDIAN_BASELINE,
    THUMBNAIL_BASELINE,
    PAGE_SPLIT_CONTROL,
    BASE_MODEL_BASELINE,
    NO_TRANSFER_BASELINE,
    THUMBNAIL_PAGE_SPLIT_CONTROL,
)


def format_method_name(row_name: str, column_name: str) -> str:
    """Format the name under which a run reports one cell of an ablation.

    Args:
        row_name: The cell's row.
        column_name: The cell's column.

    Returns:
        The name, such as "hinge, augmented".
    """
    return f"{row_name}, {column_name}"


def make_main_method_name(model_name: str, *, other_names: Collection[str] = ()) -> str:
    """Make the name of a model's own row, which must differ from that of every method that it is compared with.

    Args:
        model_name: The name that the user gave the model.
        other_names: The names of the compared methods, besides the baselines.

    Returns:
        `model_name`, with a suffix if a baseline or another method has that name.

    Examples:
        >>> make_main_method_name("charters"), make_main_method_name("thumbnail")
        ('charters', 'thumbnail (the model)')
    """
    if model_name in _RESERVED_NAMES or model_name in other_names:
        return f"{model_name} (the model)"
    return model_name
