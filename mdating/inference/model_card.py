"""The model card: what a model was trained on, and its metrics on held-out pages.

The keys that `to_dict` writes and `from_dict` reads are stored in model files, and must not change.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self, override

from mdating.inference.card_metrics import BreakdownRow, JsonObject, MetricBreakdowns, Metrics, Period, ReliabilityTest

__all__ = [
    "BaseModelInfo",
    "BreakdownRow",
    "DataSource",
    "JsonObject",
    "MetricBreakdowns",
    "Metrics",
    "ModelCard",
    "Period",
    "ReliabilityTest",
]

#: The keys that the cards of older model files may lack.
_OPTIONAL_CARD_KEYS = frozenset({"base", "sources", "writing", "means_over", "by_period"})


@dataclass(frozen=True)
class DataSource:
    """One source of training pages.

    Attributes:
        credit: Who made the images or the labels.
        licence: The licence of the pages.
        page_count: Number of training pages from this source.
    """

    credit: str
    licence: str
    page_count: int

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Read the JSON object that `to_dict` returns.

        Args:
            values: An object with the keys `credit`, `licence` and `pages`.

        Returns:
            The source.

        Raises:
            KeyError: If a key is missing.
        """
        return cls(values["credit"], values["licence"], values["pages"])

    def to_dict(self) -> JsonObject:
        """Convert to a JSON object.

        Returns:
            The keys `credit`, `licence` and `pages`.
        """
        return {"credit": self.credit, "licence": self.licence, "pages": self.page_count}


@dataclass(frozen=True)
class BaseModelInfo:
    """The pretrained model from which a model was trained by transfer learning.

    Attributes:
        name: The base model's name.
        data_label: The name of the base model's corpus.
        page_count: Number of the base model's training pages.
        keep: Weight in [0, 1] of the base model's fit. With 0, its pages are not used for writing like the new pages'.
    """

    name: str
    data_label: str
    page_count: int
    keep: float

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Read the JSON object that `to_dict` returns.

        Args:
            values: An object with the keys `name`, `data`, `pages` and `keep`.

        Returns:
            The description of the base model.

        Raises:
            KeyError: If a key is missing.
        """
        return cls(values["name"], values["data"], values["pages"], values["keep"])

    def to_dict(self) -> JsonObject:
        """Convert to a JSON object.

        Returns:
            The keys `name`, `data`, `pages` and `keep`.
        """
        return {"name": self.name, "data": self.data_label, "pages": self.page_count, "keep": self.keep}


# With eq=False, cards compare as mappings: by their stored values, and also against a plain dict.
@dataclass(frozen=True, kw_only=True, eq=False)
class ModelCard(Mapping[str, Any]):
    """What a model was trained on, and its metrics on held-out pages.

    A card is also a read-only mapping from its stored keys to plain JSON values, so `card.metrics.mae` equals
    `card["measures"]["mae"]`.

    Attributes:
        name: The model's name.
        data_label: The name of the training corpus, or a disclaimer if its pages are generated.
        is_generated: Whether the training pages are generated.
        credit: Attribution for the training data.
        base: The pretrained model that was used for transfer learning, or None.
        sources: The sources of the training pages, largest first.
        page_count: Number of training pages.
        manuscript_count: Number of named manuscripts among the training pages.
        known_scripts: The scripts, or print, that the training pages were detected to be. Empty in older files.
        test_page_count: Number of held-out pages that `metrics` was computed on.
        split_description: How pages were held out, such as "by manuscript, 5 stratified folds".
        notes: Caveats about the metrics.
        metrics: The means over the held-out pages. In a card without `reliability`, the coverage and width here and in
            `breakdowns` are those of the fold models, whose intervals differ from this model's.
        breakdowns: The metrics by catalogue period, by catalogue column, and over larger units than pages.
        reliability: The test of the intervals that this model gives. None in older files.
        hardware: The device that trained the model.
        version: The version of mdating that trained the model.
        hijri: Whether to show Hijri years. If None, they are shown if the training dates were mostly Hijri.
        absent_keys: The keys that the stored card lacks because it predates them. `to_dict` omits them while
            their values are empty.
        unknown_values: The stored keys that this version of mdating does not know. `to_dict` preserves them.
    """

    name: str
    data_label: str
    is_generated: bool
    credit: str
    base: BaseModelInfo | None
    sources: tuple[DataSource, ...]
    page_count: int
    manuscript_count: int
    known_scripts: tuple[str, ...]
    test_page_count: int
    split_description: str
    notes: tuple[str, ...]
    metrics: Metrics
    breakdowns: MetricBreakdowns = field(repr=False)
    reliability: ReliabilityTest | None = field(default=None, repr=False)
    hardware: str
    version: str
    hijri: bool | None = None
    absent_keys: frozenset[str] = field(default=frozenset(), repr=False)
    unknown_values: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Self:
        """Read the card of a model file of any format version.

        Args:
            values: The stored card.

        Returns:
            A card whose `to_dict` equals `values`.

        Raises:
            KeyError: If a required key is missing.
            TypeError: If a value has the wrong structure.
        """
        base = None
        if values.get("base"):
            base = BaseModelInfo.from_dict(values["base"])
        reliability = None
        if values.get("reliability"):
            reliability = ReliabilityTest.from_dict(values["reliability"])
        card = cls(
            name=values["name"],
            data_label=values["data"],
            is_generated=values["generated"],
            credit=values["credit"],
            base=base,
            sources=tuple(DataSource.from_dict(source) for source in values.get("sources", ())),
            page_count=values["pages"],
            manuscript_count=values["manuscripts"],
            known_scripts=tuple(values.get("writing", ())),
            test_page_count=values["tested"],
            split_description=values["split"],
            notes=tuple(values["notes"]),
            metrics=Metrics.from_dict(values["measures"]),
            breakdowns=MetricBreakdowns.from_dict(values),
            reliability=reliability,
            hardware=values["hardware"],
            version=values["version"],
            hijri=values.get("hijri"),
            absent_keys=_OPTIONAL_CARD_KEYS.difference(values),
        )
        known_keys = set(card)
        unknown_values = {key: value for key, value in values.items() if key not in known_keys}
        return replace(card, unknown_values=unknown_values)

    def to_dict(self) -> JsonObject:
        """Convert to the JSON object that a model file stores.

        Returns:
            A new dict of plain JSON values.
        """
        values = {
            "name": self.name,
            "data": self.data_label,
            "generated": self.is_generated,
            "credit": self.credit,
            "base": self.base.to_dict() if self.base else None,
            "sources": [source.to_dict() for source in self.sources],
            "pages": self.page_count,
            "manuscripts": self.manuscript_count,
            "writing": list(self.known_scripts),
            "tested": self.test_page_count,
            "split": self.split_description,
            "notes": list(self.notes),
            "measures": self.metrics.to_dict(),
            **self.breakdowns.to_dict(),
            "hardware": self.hardware,
            "version": self.version,
            **self.unknown_values,
        }
        if self.reliability is not None:
            values["reliability"] = self.reliability.to_dict()
        if self.hijri is not None:
            values["hijri"] = self.hijri
        return {key: value for key, value in values.items() if value or key not in self.absent_keys}

    def with_reliability(self, reliability: ReliabilityTest) -> Self:
        """Replace the figures on the fold models' intervals with a test of this model's.

        Args:
            reliability: The test.

        Returns:
            A copy whose `breakdowns` have no coverage or width. Its `metrics` have those of `reliability` if that was
            measured on the training corpus, and else none.
        """
        metrics = self.metrics.without_interval_metrics()
        if reliability.data_label == self.data_label:
            tested_metrics = reliability.overall.metrics
            metrics = replace(metrics, coverage80=tested_metrics.coverage80, width80=tested_metrics.width80)
        breakdowns = self.breakdowns.without_interval_metrics()
        return replace(self, metrics=metrics, breakdowns=breakdowns, reliability=reliability)

    @override
    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    @override
    def __iter__(self) -> Iterator[str]:
        return iter(self.to_dict())

    @override
    def __len__(self) -> int:
        return len(self.to_dict())
