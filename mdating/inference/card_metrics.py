"""The metrics that a model card holds: overall, by subset of the pages, and by predicted century.

The keys that `to_dict` writes and `from_dict` reads are stored in model files, and must not change.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

#: A JSON object, at the boundary to a file.
type JsonObject = dict[str, Any]

#: The first and last calendar year of a period.
type Period = tuple[int, int]

_BREAKDOWN_KEY_PREFIX = "by_"
_PERIOD_KEY = "period"


@dataclass(frozen=True)
class Metrics:
    """The mean of each metric over a set of pages. The attribute names are the metrics' names in all files.

    Attributes:
        interval_error: Distance in years from the predicted year to the catalogue's range; 0 inside the range.
        mae: Distance in years from the predicted year to the midpoint of the catalogue's range.
        accuracy: Fraction of predicted years that are in the period of the catalogue date.
        cs25: Fraction of predicted years within 25 years of the midpoint (the cumulative score).
        coverage80: Fraction of the catalogue's range inside the 80% interval. None for uncalibrated predictions.
        width80: Width in years of the 80% interval. None for uncalibrated predictions.
        bias: Predicted year minus the midpoint; positive means too late. None for uncalibrated predictions,
            and in model files of format version 1.
    """

    interval_error: float
    mae: float
    accuracy: float
    cs25: float
    coverage80: float | None = None
    width80: float | None = None
    bias: float | None = None

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Read the metrics from a JSON object.

        Args:
            values: Values by metric name. Other keys are ignored.

        Returns:
            The metrics. The optional ones that `values` lacks are None.

        Raises:
            TypeError: If a required metric is missing.
        """
        metric_names = [metric.name for metric in fields(cls)]
        return cls(**{name: values[name] for name in metric_names if name in values})

    def to_dict(self) -> dict[str, float]:
        """Convert to a JSON object.

        Returns:
            Values by metric name, without the metrics that are None.
        """
        return {name: value for name, value in asdict(self).items() if value is not None}

    def without_interval_metrics(self) -> Self:
        """Remove `coverage80` and `width80`.

        Returns:
            A copy that describes only the predicted years.
        """
        return replace(self, coverage80=None, width80=None)


@dataclass(frozen=True)
class BreakdownRow[Label: (str, Period)]:
    """The metrics of the pages that share one period, or one value of a catalogue column.

    Attributes:
        label: The period or the column value.
        page_count: Number of pages with this label.
        manuscript_count: Number of manuscripts that those pages belong to.
        metrics: The means over those pages.
    """

    label: Label
    page_count: int
    manuscript_count: int
    metrics: Metrics


@dataclass(frozen=True)
class MetricBreakdowns:
    """Metrics of subsets of the pages, and means over larger units than pages.

    Attributes:
        means_by_unit: Means in which each unit counts once, by unit name: `manuscripts`, `collections` or
            `pooled dates`.
        by_period: One row for each period that has test pages, from early to late.
        by_column: For each catalogue column, one row for each of its values.
    """

    means_by_unit: Mapping[str, Metrics] = field(default_factory=dict)
    by_period: tuple[BreakdownRow[Period], ...] = ()
    by_column: Mapping[str, tuple[BreakdownRow[str], ...]] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Read the key `means_over` and all `by_*` keys of a JSON object.

        Args:
            values: A stored model card, or the content of `metrics.json`.

        Returns:
            The breakdowns. Those that are absent from `values` are empty.

        Raises:
            KeyError: If a row lacks its label or its counts.
            TypeError: If a required metric is missing.
        """
        stored_means = values.get("means_over", {})
        means_by_unit = {unit: Metrics.from_dict(means) for unit, means in stored_means.items()}

        period_rows = map(_parse_period_row, values.get(_BREAKDOWN_KEY_PREFIX + _PERIOD_KEY, ()))

        by_column = {}
        for key, rows in values.items():
            column = key.removeprefix(_BREAKDOWN_KEY_PREFIX)
            if key.startswith(_BREAKDOWN_KEY_PREFIX) and column != _PERIOD_KEY:
                by_column[column] = tuple(_parse_row(row, row[column]) for row in rows)
        return cls(means_by_unit, tuple(period_rows), by_column)

    def to_dict(self) -> JsonObject:
        """Convert to a JSON object.

        Returns:
            The keys `means_over`, `by_period`, and `by_<column>` for each column.
        """
        values: JsonObject = {"means_over": {unit: means.to_dict() for unit, means in self.means_by_unit.items()}}
        values[_BREAKDOWN_KEY_PREFIX + _PERIOD_KEY] = [_serialize_period_row(row) for row in self.by_period]
        for column, rows in self.by_column.items():
            values[_BREAKDOWN_KEY_PREFIX + column] = [{column: row.label} | _serialize_row(row) for row in rows]
        return values

    def without_interval_metrics(self) -> Self:
        """Remove `coverage80` and `width80` from every mean and row.

        Returns:
            A copy that describes only the predicted years.
        """

        def strip_rows[Label: (str, Period)](rows: Sequence[BreakdownRow[Label]]) -> tuple[BreakdownRow[Label], ...]:
            return tuple(replace(row, metrics=row.metrics.without_interval_metrics()) for row in rows)

        return replace(
            self,
            means_by_unit={unit: means.without_interval_metrics() for unit, means in self.means_by_unit.items()},
            by_period=strip_rows(self.by_period),
            by_column={column: strip_rows(rows) for column, rows in self.by_column.items()},
        )


@dataclass(frozen=True, kw_only=True)
class ReliabilityTest:
    """The errors and intervals of a model on held-out pages, with the calibration that the stored model applies.

    Attributes:
        data_label: The name of the pages' corpus.
        is_calibration_data: Whether the calibration was fitted to these pages, so that their overall coverage is about
            80% by construction.
        overall: The means over all pages. Its label spans the central 80% of their catalogue dates.
        by_predicted_century: The means over the pages that the model dated to each century, from early to late.
    """

    data_label: str
    is_calibration_data: bool
    overall: BreakdownRow[Period]
    by_predicted_century: tuple[BreakdownRow[Period], ...]

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Read the JSON object that `to_dict` returns.

        Args:
            values: An object with the keys `data`, `is_calibration_data`, `overall` and `by_predicted_century`.

        Returns:
            The test.

        Raises:
            KeyError: If a key is missing.
        """
        return cls(
            data_label=values["data"],
            is_calibration_data=values["is_calibration_data"],
            overall=_parse_period_row(values["overall"]),
            by_predicted_century=tuple(map(_parse_period_row, values["by_predicted_century"])),
        )

    def to_dict(self) -> JsonObject:
        """Convert to a JSON object.

        Returns:
            The keys `data`, `is_calibration_data`, `overall` and `by_predicted_century`.
        """
        return {
            "data": self.data_label,
            "is_calibration_data": self.is_calibration_data,
            "overall": _serialize_period_row(self.overall),
            "by_predicted_century": [_serialize_period_row(row) for row in self.by_predicted_century],
        }


def _parse_row[Label: (str, Period)](values: Mapping[str, Any], label: Label) -> BreakdownRow[Label]:
    return BreakdownRow(label, values["pages"], values["manuscripts"], Metrics.from_dict(values))


def _serialize_row(row: BreakdownRow[Any]) -> JsonObject:
    """Convert a row to a JSON object, except for its label."""
    return {"pages": row.page_count, "manuscripts": row.manuscript_count} | row.metrics.to_dict()


def _parse_period_row(values: Mapping[str, Any]) -> BreakdownRow[Period]:
    first_year, last_year = values[_PERIOD_KEY]
    return _parse_row(values, (first_year, last_year))


def _serialize_period_row(row: BreakdownRow[Period]) -> JsonObject:
    return {_PERIOD_KEY: list(row.label)} | _serialize_row(row)
