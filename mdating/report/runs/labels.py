"""The names, units and formats that every table and figure of a run uses for metrics, views and methods."""

from collections.abc import Sequence

from mdating.report.formatting import METRIC_HEADERS, PERCENTAGE_METRICS, format_hijri_century, format_year_range
from mdating.report.table import NumberCell

#: Coverage, width and bias have no better direction.
IS_HIGHER_BETTER = {"interval_error": False, "validation": False, "mae": False, "accuracy": True, "cs25": True}

_METRIC_NAMES = METRIC_HEADERS | {"bias": "Bias", "validation": "Validation interval error"}

_ROW_LABELS = {
    "hinge": "Hinge",
    "cohinge": "CoHinge",
    "quadhinge": "QuadHinge",
    "quadhinge_long": "QuadHinge (long legs)",
    "deltahinge": "DeltaHinge",
    "soft_hinge": "Soft Hinge",
    "zonehinge": "ZoneHinge",
    "tcc": "TCC",
    "junclets": "Junclets",
    "edge_hinge": "Edge-hinge",
    "gabor": "Gabor",
    "hog": "HOG",
    "resnet18": "ResNet-18",
    "script": "Script network",
    "fused": "Hierarchical fusion",
    "concatenated": "Concatenated features",
}


def get_metric_label(metric_name: str) -> str:
    """Get the name and unit of a metric, for a header or an axis.

    Args:
        metric_name: The metric's key in `metrics.json`.

    Returns:
        The label.

    Examples:
        >>> get_metric_label("mae"), get_metric_label("cs25")
        ('MAE (years)', 'CS(25) (%)')
    """
    unit = "%" if metric_name in PERCENTAGE_METRICS else "years"
    return f"{_METRIC_NAMES[metric_name]} ({unit})"


def get_row_label(row_name: str) -> str:
    """Get the readable name of a view, or of another row of an ablation.

    Args:
        row_name: The name in the config.

    Returns:
        The name that the papers use, or else `row_name` with a capital and without underscores.

    Examples:
        >>> get_row_label("resnet18"), get_row_label("a5")
        ('ResNet-18', 'A5')
    """
    return _ROW_LABELS.get(row_name, row_name[:1].upper() + row_name[1:].replace("_", " "))


def format_period(period: tuple[int, int], *, hijri: bool) -> str:
    """Format a period for a row of a table.

    Args:
        period: Its first and last year, negative for BCE.
        hijri: Whether to show Hijri years.

    Returns:
        The label. That of a Hijri century has no years CE, because adjacent centuries share one.
    """
    hijri_century = format_hijri_century(*period) if hijri else ""
    return hijri_century or format_year_range(*period, hijri=hijri)


def to_display_unit(metric_name: str, value: float) -> float:
    """Convert a value to the unit in `get_metric_label`.

    Args:
        metric_name: The metric's key in `metrics.json`.
        value: Years, or a fraction.

    Returns:
        Years, or percent.
    """
    return value * 100 if metric_name in PERCENTAGE_METRICS else value


def format_score(metric_name: str, value: float | None, *, std: float | None = None, decimals: int = 1) -> str:
    """Format a value in the unit of `get_metric_label`.

    Args:
        metric_name: The metric's key in `metrics.json`.
        value: Years, or a fraction.
        std: The sample standard deviation of `value`, if it has one.
        decimals: Number of decimal places.

    Returns:
        The text, which is empty if `value` is None.

    Examples:
        >>> format_score("accuracy", 0.625, std=0.02)
        '62.5 ± 2.0'
    """
    if value is None:
        return ""
    numbers = [value] if std is None else [value, std]
    return " ± ".join(f"{to_display_unit(metric_name, number):z.{decimals}f}" for number in numbers)


def format_difference(metric_name: str, value: float) -> str:
    """Format a difference between two values of a metric, with its sign.

    Args:
        metric_name: The metric's key in `metrics.json`.
        value: Years, or a fraction.

    Returns:
        The text, in the unit of `get_metric_label`.
    """
    text = format_score(metric_name, value)
    return f"+{text}" if value > 0 else text


def make_interval_cell(metric_name: str, interval: tuple[float, float] | None, *, signed: bool = False) -> NumberCell:
    """Format a confidence interval.

    Args:
        metric_name: The metric's key in `metrics.json`.
        interval: The interval, or None if there are too few manuscripts for one.
        signed: Whether it is the interval of a difference.

    Returns:
        The cell, which is empty if `interval` is None.
    """
    if interval is None:
        return NumberCell("")
    format_bound = format_difference if signed else format_score
    return NumberCell(" to ".join(format_bound(metric_name, bound) for bound in interval))


def make_interval_columns(interval: tuple[float, float] | None, *, prefix: str = "") -> dict[str, float | None]:
    """Convert a confidence interval to the two columns of a CSV row.

    Args:
        interval: The interval, or None.
        prefix: The start of both column names.

    Returns:
        The columns `low` and `high`, which are None without an interval.
    """
    low, high = interval or (None, None)
    return {f"{prefix}low": low, f"{prefix}high": high}


def find_best_values(metric_name: str, values: Sequence[float | None], *, decimals: int = 1) -> list[bool]:
    """Find the values of a column to show in bold.

    Args:
        metric_name: The metric's key in `metrics.json`.
        values: The column. None stands for a value that is absent or is not a candidate.
        decimals: Values that are equal at this precision tie.

    Returns:
        For each value, whether it is the best. None is, if there is only one, or the metric has no better direction.
    """
    candidates = [value for value in values if value is not None]
    if len(candidates) < 2 or metric_name not in IS_HIGHER_BETTER:
        return [False] * len(values)
    best_value = max(candidates) if IS_HIGHER_BETTER[metric_name] else min(candidates)
    best_text = format_score(metric_name, best_value, decimals=decimals)
    return [format_score(metric_name, value, decimals=decimals) == best_text for value in values]
