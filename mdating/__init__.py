"""Date historical manuscripts from their handwriting.

The public names are imported on first use, so that `import mdating` does not import torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from mdating.errors import MdatingError

if TYPE_CHECKING:
    from mdating.corpus.calendars import DateRange
    from mdating.corpus.dates.api import parse_date
    from mdating.inference.api import load, pool
    from mdating.inference.explanation import Explanation
    from mdating.inference.model import Model
    from mdating.inference.model_card import ModelCard
    from mdating.inference.results import DateDistribution, Dating, ReferencePage
    from mdating.inference.volumes.pooling import Volume, VolumeUnit

__version__ = "0.2.0"
__all__ = [
    "DateDistribution",
    "DateRange",
    "Dating",
    "Explanation",
    "MdatingError",
    "Model",
    "ModelCard",
    "ReferencePage",
    "Volume",
    "VolumeUnit",
    "load",
    "parse_date",
    "pool",
]

_MODULE_BY_NAME = {
    "DateDistribution": "mdating.inference.results",
    "DateRange": "mdating.corpus.calendars",
    "Dating": "mdating.inference.results",
    "Explanation": "mdating.inference.explanation",
    "Model": "mdating.inference.model",
    "ModelCard": "mdating.inference.model_card",
    "ReferencePage": "mdating.inference.results",
    "Volume": "mdating.inference.volumes.pooling",
    "VolumeUnit": "mdating.inference.volumes.pooling",
    "load": "mdating.inference.api",
    "parse_date": "mdating.corpus.dates.api",
    "pool": "mdating.inference.api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULE_BY_NAME[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
