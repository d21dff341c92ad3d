"""The schema of `conf/config.yaml`. A config is validated as a whole before any page is read."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from mdating.config.settings import Settings, UserPath
from mdating.corpus.calendars import Calendar
from mdating.errors import MdatingError
from mdating.evaluation.splits import SplitConfig
from mdating.experiments.tracking import TrackingService
from mdating.ink.augmentation import AugmentationConfig
from mdating.ink.preprocessing import PreprocessingConfig
from mdating.io.paths import get_default_cache_directory
from mdating.models.sotm import SotmConfig
from mdating.report.runs.export import ExportFormat
from mdating.training.fold_networks import SCRIPT_VIEW_NAME
from mdating.training.model_selection import ValidationConfig
from mdating.training.networks.binarizer.training import BinarizerTrainingConfig
from mdating.training.networks.page_analysis.training import PageAnalysisTrainingConfig
from mdating.training.networks.script.training import ScriptTrainingConfig


def _wrap_string_in_list(value: Any) -> Any:
    """Accept `name` as a short form of `[name]`."""
    return [value] if isinstance(value, str) else value


def _apply_default_cache_directory(path: Any) -> Any:
    return path or get_default_cache_directory()


class SampleConfig(Settings):
    """The section `data.sample`: the generated corpus that is used when `data.root` is null.

    Attributes:
        manuscripts: The number of manuscripts.
        pages: The number of pages per manuscript.
        years: The first and last year of their dates. Negative years are BCE.
    """

    manuscripts: PositiveInt
    pages: PositiveInt
    years: tuple[int, int]


class DataConfig(Settings):
    """The section `data`: the corpus and its labels.

    Attributes:
        root: The directory of the corpus, or None for the generated sample.
        catalogue: The table or TEI files with the dates, or None to search `root` for them.
        hijri_folders: Whether directories named 1 to 14 are Hijri centuries.
        periods: The classes of a classifier: `auto`, a width in years, or the first and last year of each class.
        credit: The attribution of the data, which is stored in the model.
        sample: The size of the generated sample.
    """

    root: UserPath | None
    catalogue: UserPath | None
    hijri_folders: bool
    periods: Literal["auto"] | PositiveInt | Annotated[tuple[tuple[int, int], ...], Field(min_length=2)]
    credit: str
    sample: SampleConfig

    @field_validator("periods")
    @classmethod
    def _validate_period_order(cls, periods: Any) -> Any:
        if not isinstance(periods, tuple):
            return periods
        years = [year for period in periods for year in period]
        if years != sorted(years) or 0 in years:
            raise ValueError(
                f"periods must be ascending and must not overlap; BCE is negative, with no year 0; got {periods}"
            )
        return periods


class CompareConfig(Settings):
    """The section `compare`: the baselines and ablations that are scored in addition to the main pipeline.

    Attributes:
        enabled: Whether to score them. `auto` does so in a single run, but not in the jobs of a sweep.
        paper: The paper whose ablation tables are added, if any.
        views: The names of the views that `paper=augmentation` compares. If empty, the main pipeline's are used.
    """

    enabled: Literal["auto"] | bool
    paper: Literal["fusion", "augmentation"] | None
    views: tuple[str, ...]


class ReportConfig(Settings):
    """The section `report`.

    Attributes:
        by: Catalogue columns by which the metrics are broken down, in addition to those with few distinct values.
        export: The formats in which the tables and figures are also written as files.
    """

    by: Annotated[tuple[str, ...], BeforeValidator(_wrap_string_in_list)]
    export: Annotated[tuple[ExportFormat, ...], BeforeValidator(_wrap_string_in_list)]


class ShardConfig(Settings):
    """The section `shard`: feature extraction that is divided between jobs.

    Attributes:
        index: The shard whose features this job extracts into the cache, or None for a training run.
        count: The number of shards.
    """

    index: NonNegativeInt | None
    count: PositiveInt

    @model_validator(mode="after")
    def _validate_index(self) -> Self:
        is_missing = self.index is None and self.count > 1
        is_out_of_range = self.index is not None and self.index >= self.count
        if is_missing or is_out_of_range:
            raise ValueError(f"shard.index must be in [0, {self.count - 1}], got {self.index}")
        return self


class JobConfig(Settings):
    """The complete config of one job.

    Attributes:
        name: The name of the experiment and of its model.
        protocol: `paper` if the config follows the protocol of the paper in `compare.paper`, and else `mdating`.
        seed: The seed of the splits and the estimators.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        force: Whether the run may replace files that are not unmodified outputs of an earlier run.
        base: The pretrained model for transfer learning: `latin`, a model file or a run directory.
        calendar: The calendar in which reports show years.
        cache_dir: The directory for features, downloads and checkpoints.
        data: The corpus.
        ink: The preprocessing of each page.
        features: The settings of each available view, by name.
        views: The names of the views that the main pipeline uses.
        estimator: The `kind` of the estimator, and its settings.
        augmentation: The augmented copies of the training pages.
        codebook: The codebook for views that produce local descriptors.
        split: The test folds.
        validation: The model selection inside the training pages.
        compare: The baselines and ablations.
        report: The breakdowns and exports of the report.
        track: The service to which the settings and metrics are logged, if any.
        shard: The division of feature extraction between jobs.
        binet: If set, the job trains the binarizer and no dating model.
        page_analysis: If set, the job trains the page analysis networks and no dating model.
        network: If set, the job trains a script network for each fold and for the final model.
    """

    name: str
    protocol: Literal["mdating", "paper"]
    seed: int = Field(ge=0, lt=2**31)
    device: str
    force: bool
    base: Literal["latin"] | UserPath | None
    calendar: Calendar
    cache_dir: Annotated[UserPath, BeforeValidator(_apply_default_cache_directory)]
    data: DataConfig
    ink: PreprocessingConfig
    features: dict[str, dict[str, Any]]
    views: Annotated[tuple[str, ...], BeforeValidator(_wrap_string_in_list), Field(min_length=1)]
    estimator: dict[str, Any]
    augmentation: AugmentationConfig
    codebook: SotmConfig
    split: SplitConfig
    validation: ValidationConfig
    compare: CompareConfig
    report: ReportConfig
    track: TrackingService | None
    shard: ShardConfig
    binet: BinarizerTrainingConfig | None = None
    page_analysis: PageAnalysisTrainingConfig | None = None
    network: ScriptTrainingConfig | None = None

    @classmethod
    def from_hydra(cls, config_values: Mapping[str, Any]) -> Self:
        """Validate a config that Hydra has composed and resolved.

        Args:
            config_values: Nested plain values, in which `estimator` is a name, and the section of that name has
                the estimator's settings.

        Returns:
            The validated config.

        Raises:
            MdatingError: If a setting is unknown, missing or invalid.
        """
        values = dict(config_values)
        if "estimator" in values:
            kind = str(values["estimator"])
            section = values.pop(kind, {})
            if not isinstance(section, Mapping):
                raise MdatingError(
                    f"Invalid setting {kind}: expected a group of settings, as {kind}.NAME=VALUE; got {section!r}."
                )
            values["estimator"] = {"kind": kind, **section}
        return cls.from_mapping(values)

    def to_hydra(self) -> dict[str, Any]:
        """Convert to the structure that `from_hydra` reads.

        Returns:
            Nested JSON values, under the names that the command line uses.
        """
        values = self.model_dump(mode="json")
        estimator_section = values["estimator"]
        kind = estimator_section.pop("kind")
        return values | {"estimator": kind, kind: estimator_section}

    @model_validator(mode="after")
    def _validate_protocol(self) -> Self:
        if self.protocol == "paper" and self.compare.paper is None:
            raise MdatingError(
                "protocol=paper requires a paper's experiment: add +experiment=kertas_fusion, mps_augmentation or "
                "eaa_augmentation; got compare.paper=null."
            )
        return self

    @model_validator(mode="after")
    def _validate_single_network_source(self) -> Self:
        script_weights = self.features.get(SCRIPT_VIEW_NAME, {}).get("weights")
        initial_weights = self.network.initial_weights if self.network else None
        if self.base and (script_weights or initial_weights):
            raise MdatingError(
                f"base={self.base} provides the script network: do not also set features.script.weights or "
                f"network.initial_weights, got {script_weights or initial_weights}."
            )
        return self
