"""How a model that was built on a base dates pages that are unlike its new collection.

Such a model's estimator is selected, and its intervals are calibrated, on the new collection alone, so neither is valid
elsewhere. Its *fallback* is the base, updated with the new pages at equal weight, with the base's calibration. A page's
distribution is a mixture of the two, whose weights depend on its distance from the new collection.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from mdating.config.settings import Settings
from mdating.inference.calibration import Calibration
from mdating.models.estimator import Estimator, State
from mdating.models.year_grid import YearGrid

# The fallback's weight rises from 0 to 1 between these quantiles of the new collection's held-out pages.
_RAMP_QUANTILES = (0.5, 0.9)
_MIN_SQUARED_DISTANCE = 1e-6  # Keeps the logarithm finite for a training page.
_MIN_RAMP_WIDTH = 1e-6
# Below 1, a page that is far from the new pages is remote even if the base has no page near it either.
_BASE_DISTANCE_WEIGHT = 0.75
_DISAGREEMENT_WEIGHT = 0.25
_MIN_AGREEMENT = 1e-6


class CollectionGate(Settings):
    """Weights the fallback by a page's remoteness from the new collection.

    *Remoteness* is the log squared distance to the nearest new page, minus a fraction of that to the base's nearest.
    It also grows where the fallback, which has learned from the new pages too, contradicts the collection's date.

    Attributes:
        base_page_count: The number of the base's training pages, which come first in the neighbour index.
        near: Up to this remoteness, the fallback's weight is 0.
        far: From this remoteness, it is 1.
    """

    base_page_count: int
    near: float
    far: float

    @classmethod
    def fit(cls, collection_pmfs: Tensor, fallback_pmfs: Tensor, *, distances: Tensor, base_page_count: int) -> Self:
        """Fit the gate to the held-out pages of the new collection.

        Args:
            collection_pmfs: The pmfs `(N, bins)` that are calibrated on the new collection.
            fallback_pmfs: The fallback's pmfs, of the same shape.
            distances: The squared distances `(N, M)` from each page to the base's pages and then to the new ones. They
                are infinite for the new pages that were held out with it.
            base_page_count: The number of the base's pages.

        Returns:
            The gate.
        """
        remoteness = _compute_remoteness(
            collection_pmfs, fallback_pmfs, distances=distances, base_page_count=base_page_count
        )
        near, far = remoteness.quantile(remoteness.new_tensor(_RAMP_QUANTILES)).tolist()
        return cls(base_page_count=base_page_count, near=near, far=far)

    def mix_pmfs(self, collection_pmfs: Tensor, fallback_pmfs: Tensor, *, distances: Tensor) -> Tensor:
        """Mix the two distributions of each page.

        Args:
            collection_pmfs: The pmfs `(N, bins)` that are calibrated on the new collection.
            fallback_pmfs: The fallback's pmfs, of the same shape.
            distances: The squared distances `(N, M)` from each page to the base's pages and then to the new ones.

        Returns:
            Probabilities of shape `(N, bins)`.
        """
        remoteness = _compute_remoteness(
            collection_pmfs, fallback_pmfs, distances=distances, base_page_count=self.base_page_count
        )
        ramp_width = max(self.far - self.near, _MIN_RAMP_WIDTH)
        fallback_weights = ((remoteness - self.near) / ramp_width).clamp(0, 1)
        return collection_pmfs.lerp(fallback_pmfs, fallback_weights[:, None])


@dataclass(frozen=True, kw_only=True)
class BaseFallback:
    """The fallback of a model that was built on a base. It uses the model's views and year grid.

    Attributes:
        estimator: The base's estimator, updated with the new pages at equal weight.
        calibration: The base's calibration.
        gate: Weights the fallback for each page.
    """

    estimator: Estimator
    calibration: Calibration
    gate: CollectionGate

    @classmethod
    def from_stored(cls, description: Mapping[str, Any], state: State, year_grid: YearGrid) -> Self:
        """Restore a fallback from a model file.

        Args:
            description: The result of `to_dict`.
            state: The state of the model's estimator, updated with the result of `select_unshared_tensors`.
            year_grid: The model's year grid.

        Returns:
            The fallback.
        """
        return cls(
            estimator=Estimator.build(description["estimator"]).load_state(state, year_grid),
            calibration=Calibration.build(description["calibration"]),
            gate=CollectionGate.from_mapping(description["gate"]),
        )

    def to_dict(self) -> dict[str, Any]:
        """Serialize the settings.

        Returns:
            JSON values under the keys that model files use.
        """
        return {
            "estimator": self.estimator.to_dict(),
            "calibration": self.calibration.to_dict(),
            "gate": self.gate.model_dump(mode="json"),
        }

    def select_unshared_tensors(self, model_state: State) -> State:
        """Select the tensors to store. The projections and landmarks, which are most of a file, are usually shared.

        Args:
            model_state: The state of the model's estimator.

        Returns:
            The tensors of `estimator` that differ from those of `model_state`.
        """
        return {
            key: tensor
            for key, tensor in self.estimator.state.items()
            if key not in model_state or not torch.equal(tensor, model_state[key])
        }


def _compute_remoteness(
    collection_pmfs: Tensor, fallback_pmfs: Tensor, *, distances: Tensor, base_page_count: int
) -> Tensor:
    base_distances = distances[:, :base_page_count].amin(1).clamp(min=_MIN_SQUARED_DISTANCE)
    collection_distances = distances[:, base_page_count:].amin(1).clamp(min=_MIN_SQUARED_DISTANCE)
    # The fallback's mean density at the collection's dates for the page, relative to that at its own.
    agreement = (collection_pmfs * fallback_pmfs).sum(1) / fallback_pmfs.square().sum(1)
    disagreement = -agreement.clamp(_MIN_AGREEMENT, 1).log()
    return (
        collection_distances.log() - _BASE_DISTANCE_WEIGHT * base_distances.log() + _DISAGREEMENT_WEIGHT * disagreement
    )
