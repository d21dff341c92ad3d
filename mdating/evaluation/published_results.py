"""The figures that the two papers publish, with the data and the settings that they were measured with.

- Adam et al., "Hierarchical Fusion Using Subsets of Multi-Features for Historical Arabic Manuscript Dating",
  Journal of Imaging 8(3) (2022).
- Koopmans, Dhali and Schomaker, "The Effects of Character-Level Data Augmentation on Style-Based Dating of Historical
  Manuscripts" (2023).

Each table below has the rows and columns of the printed one, in years and percent.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from mdating.evaluation.method_names import AUGMENTED, NON_AUGMENTED, SUPERVISED, UNSUPERVISED, format_method_name

type Paper = Literal["fusion", "augmentation"]

#: What the rows and columns of one of the papers' tables compare.
type AblationKind = Literal["views", "hierarchies", "augmentation"]

#: The (condition, metric name) of each column of the papers' tables.
TABLE_COLUMNS: dict[AblationKind, list[tuple[str, str]]] = {
    "views": [(UNSUPERVISED, "mae"), (UNSUPERVISED, "accuracy"), (SUPERVISED, "mae"), (SUPERVISED, "accuracy")],
    "hierarchies": [(UNSUPERVISED, "accuracy"), (SUPERVISED, "accuracy")],
    "augmentation": [
        (NON_AUGMENTED, "mae"),
        (AUGMENTED, "mae"),
        (NON_AUGMENTED, "cs25"),
        (AUGMENTED, "cs25"),
        (NON_AUGMENTED, "accuracy"),
        (AUGMENTED, "accuracy"),
    ],
}


class PublishedValue(NamedTuple):
    """One cell of a published table, in the unit of `Metrics`: years, or a fraction.

    Attributes:
        mean: The figure.
        std: Its standard deviation over validation splits, if the table has one.
    """

    mean: float
    std: float | None


class PublishedTable(NamedTuple):
    """One table of a paper.

    Attributes:
        source: The citation, with the table's number.
        values: The cells, by method name and then by metric name.
    """

    source: str
    values: dict[str, dict[str, PublishedValue]]


@dataclass(frozen=True, kw_only=True)
class PublishedDataset:
    """A dataset of one of the papers, and that paper's results on it.

    Attributes:
        name: The dataset's acronym.
        paper: The paper, as the setting `compare.paper` names it.
        class_sizes: The number of images in each class, from early to late.
        settings: What the paper's text prescribes, as values of mdating's settings by their dotted names.
        tables: The paper's results.
    """

    name: str
    paper: Paper
    class_sizes: tuple[int, ...]
    settings: Mapping[str, object]
    tables: Mapping[AblationKind, PublishedTable]


def _parse_table(source: str, columns: Sequence[tuple[str, str]], text: str) -> PublishedTable:
    """Parse lines of a row name and one cell for each of `columns`, which is a number or `mean±std`."""
    values: dict[str, dict[str, PublishedValue]] = {}
    for line in text.strip().splitlines():
        row_name, *cells = line.split()
        for (condition, metric_name), cell in zip(columns, cells, strict=True):
            exponent = "" if metric_name == "mae" else "e-2"  # Unlike a division, this adds no rounding error.
            mean, _, std = cell.partition("±")
            value = PublishedValue(float(mean + exponent), float(std + exponent) if std else None)
            values.setdefault(format_method_name(row_name, condition), {})[metric_name] = value
    return PublishedTable(source, values)


# The paper calls the second row "Hinge", and the last "Ours".
_ADAM_TABLE_2 = """
    gabor         50.40  45.71  35.65  66.66
    edge_hinge    49.21  47.61  37.31  61.90
    hog           52.80  43.80  37.35  61.90
    resnet18      43.80  55.23  33.30  69.52
    concatenated  39.35  61.90  31.50  71.42
    fused         31.95  71.25  26.90  82.50
"""

_ADAM_TABLE_3 = """
    a1  64.28  75.47
    a2  64.95  75.45
    a3  67.65  76.85
    a4  69.22  80.95
    a5  71.25  82.50
"""

_KOOPMANS_TABLE_3 = """
    junclets    10.93±1.31   9.15±1.29  90.35±1.49  92.39±1.51  73.53±2.45  77.56±2.31
    tcc          9.47±1.08   8.95±1.17  91.37±1.39  92.16±1.47  77.00±1.85  77.98±2.10
    deltahinge  20.08±1.88  18.35±1.55  81.59±1.96  83.00±1.78  61.60±2.25  63.91±2.10
    quadhinge    5.76±0.97   5.74±0.97  95.38±1.16  95.44±1.17  84.65±1.89  84.53±1.94
    cohinge      6.81±0.96   6.48±0.88  94.32±1.23  94.59±1.17  82.13±1.93  82.64±1.95
    hinge       11.55±1.44  11.28±1.38  89.42±1.74  89.36±1.76  73.60±2.55  73.76±2.52
"""

# This table has no CS(25).
_KOOPMANS_TABLE_4_COLUMNS = [column for column in TABLE_COLUMNS["augmentation"] if "cs25" not in column]
_KOOPMANS_TABLE_4 = """
    junclets    43.22±12.80  40.40±20.78  73.05±8.66   70.28±13.68
    tcc         47.26±12.52  57.92±18.77  71.94±10.59  65.42±12.53
    deltahinge  46.72±9.13   45.54±22.79  65.83±8.20   75.55±12.80
    quadhinge   38.97±13.53  29.92±15.72  76.67±8.10   82.08±9.41
    cohinge     48.18±8.74   38.95±20.93  64.44±7.97   75.28±12.69
    hinge       33.84±13.43  26.17±20.63  79.86±7.07   84.44±11.28
"""

_SHARED_SETTINGS = {"base": None, "split.by": "page", "split.holdout": True, "validation.errors_from": "period"}

_KOOPMANS_SETTINGS = _SHARED_SETTINGS | {
    "estimator": "svm",
    "svm.kernel": "linear",
    "svm.strategy": "one_against_all",
    "svm.C": [2.0**exponent for exponent in range(-7, 11)],
    "ink.line_pitch": None,
    "augmentation.displacement": 1,
    "augmentation.radius": 8,
    "augmentation.stage": "before",
    "augmentation.zoom": 1,
    "features.hinge.bins": 23,
    "features.cohinge.bins": 10,
    "features.cohinge.metric": "manhattan",
    "features.quadhinge.bins": 12,
    "features.quadhinge.bends": 6,
    "features.tcc.distance": 7,
    "features.tcc.metric": "manhattan",
    "codebook.size": [25, 100, 225, 400, 625, 900],
    "codebook.epochs": 500,
    "codebook.rate": 0.99,
    "validation.seeds": 6,
    "validation.codebook_seeds": 6,
}

PUBLISHED_DATASETS = (
    PublishedDataset(
        name="KERTAS",
        paper="fusion",
        class_sizes=(60, 47, 144, 592, 164, 119, 184, 110, 153, 73, 169, 147, 119, 17),  # Table 1
        settings=_SHARED_SETTINGS
        | {
            "estimator": "fusion",
            "fusion.hierarchy": "a5",
            "fusion.lam": [0.005, 0.01, 0.015, 0.02, 0.025],
            "views": ["gabor", "edge_hinge", "hog", "resnet18"],
            "ink.extent": "text",
            "augmentation.copies": 0,
            "split.folds": 5,
            "split.sampling": "stratified",
        },
        tables={
            "views": _parse_table("Adam et al. (2022), Table 2", TABLE_COLUMNS["views"], _ADAM_TABLE_2),
            "hierarchies": _parse_table("Adam et al. (2022), Table 3", TABLE_COLUMNS["hierarchies"], _ADAM_TABLE_3),
        },
    ),
    PublishedDataset(
        name="MPS",
        paper="augmentation",
        class_sizes=(106, 164, 199, 386, 311, 323, 501, 423, 372, 241, 241),  # Table 1
        settings=_KOOPMANS_SETTINGS
        | {
            "ink.binarizer": "otsu",
            "augmentation.copies": 3,
            "split.folds": 10,
            "split.sampling": "random",
            "validation.folds": 10,
            "validation.codebook_folds": 10,
        },
        tables={
            "augmentation": _parse_table(
                "Koopmans et al. (2023), Table 3", TABLE_COLUMNS["augmentation"], _KOOPMANS_TABLE_3
            )
        },
    ),
    PublishedDataset(
        name="EAA",
        paper="augmentation",
        class_sizes=(12, 11, 5),  # Table 2, without the Roman period
        settings=_KOOPMANS_SETTINGS
        | {
            "ink.binarizer": "binet",
            "augmentation.copies": 15,
            "split.folds": 6,
            "split.sampling": "first",
            "validation.folds": 4,
            "validation.codebook_folds": 4,
        },
        tables={
            "augmentation": _parse_table(
                "Koopmans et al. (2023), Table 4", _KOOPMANS_TABLE_4_COLUMNS, _KOOPMANS_TABLE_4
            )
        },
    ),
)
