"""The script network's training objective: to date a patch, and to identify its manuscript."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mdating.features.script.network import ScriptBackbone, compute_cell_weights
from mdating.features.script.weights import ScriptWeights
from mdating.layers.blocks import ConvBlock
from mdating.layers.initialization import initialize_parameters, skip_initialization
from mdating.ops.distributions import make_gaussian_kernel, make_uniform_pmf, smooth_pmf
from mdating.runtime.devices import supports_bfloat16

_POOLED_FEATURE_COUNT = 384
_EMBEDDING_SIZE = 128
_COSINE_LOGIT_SCALE = 16

_DATE_BIN_COUNT = 72
_DATE_MARGIN_FRACTION = 0.04  # The bins extend by this fraction of the dates' span at each end.
_LOGIT_SMOOTHING_SIGMA = 2  # Bins.
_TARGET_SMOOTHING_SIGMA = 1  # Bins.
_RANKED_PROBABILITY_WEIGHT = 0.3
_DROPOUT_PROBABILITY = 0.2


class ScriptNetworkWithHeads(nn.Module):
    """A script network with the two heads that train it. They are discarded afterwards.

    Args:
        widths: The numbers of channels of a new network.
        line_pitch: The line pitch of a new network's input, in pixels.
        manuscript_count: The number of classes of the manuscript head.
        initial_weights: A pretrained network to fine-tune. If it is given, `widths` and `line_pitch` are ignored.
        seed: Seed of the initial parameters.

    Attributes:
        backbone: The script network.
    """

    def __init__(
        self,
        *,
        widths: tuple[int, int, int],
        line_pitch: int,
        manuscript_count: int,
        initial_weights: ScriptWeights | None,
        seed: int,
    ) -> None:
        super().__init__()
        if initial_weights is not None:
            widths = initial_weights.widths
        with skip_initialization():
            self.backbone = ScriptBackbone(widths, line_pitch)
            self.projection = ConvBlock(widths[-1], _POOLED_FEATURE_COUNT, kernel_size=1)
            self.pooled_norm = nn.BatchNorm1d(_POOLED_FEATURE_COUNT, affine=False, track_running_stats=False)
            self.date_head = nn.Linear(_POOLED_FEATURE_COUNT, _DATE_BIN_COUNT, bias=False)
            self.manuscript_head = nn.Linear(_POOLED_FEATURE_COUNT, _EMBEDDING_SIZE, bias=False)
            self.manuscript_prototypes = nn.Linear(_EMBEDDING_SIZE, manuscript_count, bias=False)
        initialize_parameters(self, seed=seed)
        nn.init.zeros_(self.date_head.weight)
        if initial_weights is not None:
            self.backbone = initial_weights.build_network(torch.device("cpu"))

    def compute_loss(
        self, patches: Tensor, *, date_targets: Tensor, manuscript_indices: Tensor, generator: torch.Generator
    ) -> Tensor:
        """Compute the sum of the dating loss and the manuscript identification loss.

        Args:
            patches: Float tensor in [0, 1] of shape (B, 1, h, w), 1 on ink.
            date_targets: Rows of `make_date_targets`, of shape (B, bins).
            manuscript_indices: int64 tensor of shape (B,).
            generator: A CPU generator, for mixup and dropout.

        Returns:
            A scalar tensor.
        """
        features = self._pool_features(patches)
        embeddings = _COSINE_LOGIT_SCALE * F.normalize(self.manuscript_head(features))
        manuscript_logits = embeddings @ F.normalize(self.manuscript_prototypes.weight).T
        manuscript_loss = F.cross_entropy(manuscript_logits, manuscript_indices)
        return self._compute_date_loss(features, date_targets, generator) + manuscript_loss

    def _pool_features(self, patches: Tensor) -> Tensor:
        """Average each patch's features over its cells with ink, to (B, `_POOLED_FEATURE_COUNT`)."""
        device = patches.device
        with torch.autocast(device.type, torch.bfloat16, enabled=supports_bfloat16(device)):
            feature_maps = self.backbone(patches.contiguous(memory_format=torch.channels_last))
            feature_maps = self.projection(feature_maps)
        cell_weights = compute_cell_weights(patches, feature_maps).flatten(2)
        cell_features = feature_maps.permute(0, 2, 3, 1).flatten(1, 2).float()
        weighted_sums = (cell_weights @ cell_features)[:, 0]
        means = weighted_sums / cell_weights.sum(2).clamp(min=1)
        return self.pooled_norm((means + 1e-4).sqrt())

    def _compute_date_loss(self, features: Tensor, targets: Tensor, generator: torch.Generator) -> Tensor:
        """Compute cross-entropy plus the ranked probability score. Mixup and dropout prevent memorizing the dates."""
        device = features.device
        noise = torch.rand(len(features), 1 + _POOLED_FEATURE_COUNT, generator=generator, device="cpu").to(device)
        mixup_weights = noise[:, :1] / 2
        features = features.lerp(features.roll(1, 0), mixup_weights)
        targets = targets.lerp(targets.roll(1, 0), mixup_weights)
        dropout_mask = noise[:, 1:] > _DROPOUT_PROBABILITY
        features = features * dropout_mask / (1 - _DROPOUT_PROBABILITY)

        # Each output raises the logits of several neighbouring bins, so that nearby dates share what is learned.
        smoothing_kernel = make_gaussian_kernel(_DATE_BIN_COUNT, _LOGIT_SMOOTHING_SIGMA, device) / 2
        logits = self.date_head(features) @ smoothing_kernel
        cdf_errors = (logits.softmax(1) - targets).cumsum(1)
        ranked_probability_score = cdf_errors.square().sum(1).mean()
        cross_entropy = F.cross_entropy(logits, smooth_pmf(targets, _TARGET_SMOOTHING_SIGMA))
        return cross_entropy + _RANKED_PROBABILITY_WEIGHT * ranked_probability_score


def make_date_targets(date_ranges: Tensor) -> Tensor:
    """Convert date ranges to uniform distributions over equal bins that span all of them.

    Args:
        date_ranges: Float tensor of shape (N, 2): first and last years.

    Returns:
        A float tensor of shape (N, bins), whose rows sum to 1.
    """
    start = date_ranges.min() - 0.5
    end = date_ranges.max() + 0.5
    margin = _DATE_MARGIN_FRACTION * (end - start)
    bin_edges = torch.linspace(start - margin, end + margin, _DATE_BIN_COUNT + 1, device=date_ranges.device)
    return make_uniform_pmf(bin_edges, date_ranges)
