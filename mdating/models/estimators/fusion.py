"""Hierarchical fusion of views by joint sparse coding, followed by linear classifiers over periods.

This is Algorithm 1 of Adam et al., "Hierarchical Fusion Using Subsets of Multi-Features for Historical Arabic
Manuscript Dating" (J. Imaging 8(3), 2022), with each view first reduced by PCA. Each node of the hierarchy codes its
inputs jointly, and passes the codes to its parent as new views. The root has one classifier for each input, and
averages their scores.

All training sets (folds) and all candidates of λ are solved as one batch of P = sets * lambdas problems, in which λ
varies fastest. Smaller sets are padded with zeros. A node has S inputs of m dimensions, and a dictionary of d atoms for
each input. There are N samples and K classes.

The state holds one PCA projection for each view, and these tensors. The keys are stored in model files.

    classes              (K,)          The period index of each class.
    <node>/dictionaries  (P, S, d, m)  For each inner node of the hierarchy.
    <root>/classifiers   (P, S, d, K)
"""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self, override

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from mdating.models.estimator import (
    Estimate,
    Estimator,
    RegularizationSetting,
    State,
    add_key_prefix,
    get_candidate_values,
    select_by_prefix,
)
from mdating.models.estimators.class_scores import convert_class_scores
from mdating.models.estimators.fusion_hierarchy import Hierarchy, format_hierarchy, resolve_hierarchies
from mdating.models.feature_dataset import FeatureDataset, Fold, Views
from mdating.models.memoization import call_memoized
from mdating.models.pca import apply_projection, fit_projection
from mdating.models.sampling import sample_indices
from mdating.models.solvers.dictionary_learning import fine_tune_dictionaries, fit_classifiers, learn_dictionaries
from mdating.models.sparse_coding import joint_sparse_codes
from mdating.models.year_grid import YearGrid

_MAX_DICTIONARY_SAMPLES = 2048  # Dictionaries are learned on a random subset. The classifiers use all samples.
_MAX_BATCHED_SAMPLES = 16_384  # Summed over all folds. With more, the folds are fitted one at a time.

# The tolerance of the sparse coding solver. Codes that are only used for training can be less accurate.
_TRAINING_TOLERANCE = 3e-3
_PREDICTION_TOLERANCE = 1e-4

# The output of each node that has been computed, of shape (P, S, N, size). A view's output is its principal components,
# and an inner node's is its codes. Hierarchies that have a subtree in common share its entry.
type _NodeOutputs = dict[Hierarchy | str, Tensor]


class _TrainingBatch(NamedTuple):
    """What dictionary learning needs besides a node's inputs. The lists have one element for each training set."""

    labels: Tensor  # (P, 1, N, K), one-hot.
    initial_atom_indices: list[Tensor]  # The samples that initialize the atoms.
    dictionary_sample_indices: list[Tensor]  # The samples that the dictionaries are learned on.


class _FittedBatch(NamedTuple):
    """The result of fitting several training sets."""

    projections: list[State]  # For each set, the PCA projections of all views.
    state: State  # The classes, dictionaries and classifiers of all problems.


class FusionEstimator(Estimator):
    """Hierarchical fusion by joint sparse coding. The predicted year is the midpoint of the highest-scoring period.

    Attributes:
        hierarchy: The fusion tree: a preset from "a1" to "a5", or nested tuples of view names. "concatenated" joins all
            views into one before coding. With "search", validation selects among many trees.
        supervised: Whether to fine-tune the dictionaries on the classification loss.
        lam: The sparsity weight λ. Validation selects among several.
        atoms_per_class: The number of dictionary atoms that are initialized from each class.
        components: The number of principal components of each view.
        whitening: The exponent of PCA whitening: 0 for none, 1 for full whitening.
        epochs: The number of epochs of unsupervised dictionary learning.
        steps: The number of supervised gradient steps.
        rate: The initial learning rate of the supervised steps.
        ridge: The L2 penalty of the classifiers.
        seed: The seed for the initial atoms and for the samples that dictionaries are learned on.
    """

    kind: ClassVar[str] = "fusion"
    prefers_task_parallelism: ClassVar[bool] = True

    hierarchy: str | tuple[Any, ...] = "a5"
    supervised: bool = True
    lam: RegularizationSetting = (0.005, 0.01, 0.015, 0.02, 0.025)
    atoms_per_class: PositiveInt = 4
    components: PositiveInt = 48
    whitening: float = Field(default=0.5, ge=0, le=1)
    epochs: NonNegativeInt = 5
    steps: NonNegativeInt = 8
    rate: PositiveFloat = 0.1
    ridge: PositiveFloat = 1e-3
    seed: NonNegativeInt = 0

    @override
    def list_candidates(self, view_names: Sequence[str]) -> list[Self]:
        """List one unfitted copy for each combination of a hierarchy and a value of `lam`.

        Args:
            view_names: The names of the views that the estimator will be fitted on.

        Returns:
            The candidates, in which `lam` varies fastest.

        Raises:
            MdatingError: If `hierarchy` is invalid, or does not match `view_names`.
        """
        # Resolving also validates the setting. Unless it is "search", the candidates keep its original value.
        hierarchy_settings: Sequence[str | Hierarchy] = resolve_hierarchies(self.hierarchy, view_names)
        if self.hierarchy != "search":
            hierarchy_settings = [self.hierarchy]
        candidates: list[Self] = []
        for hierarchy in hierarchy_settings:
            candidates.extend(self.clone(hierarchy=hierarchy, lam=lam) for lam in get_candidate_values(self.lam))
        return candidates

    @override
    def predict_candidates(self, samples: FeatureDataset, views: Views) -> list[Estimate]:
        return self._fit_and_predict([samples], [views])[0]

    @override
    def predict_folds(self, samples: FeatureDataset, folds: Sequence[Fold]) -> list[list[Estimate]] | None:
        if len(folds) * len(samples) * samples.samples_per_page > _MAX_BATCHED_SAMPLES:
            return None
        training_sets = [samples.select_rows(train).flatten_augmentations() for train, _ in folds]
        held_out_views = [samples.select_rows(held_out).views for _, held_out in folds]
        return self._fit_and_predict(training_sets, held_out_views)

    @override
    def compute_embedding(self, views: Views) -> Tensor:
        """Compute the sparse codes of the root node.

        Args:
            views: The features of N pages.

        Returns:
            The codes of the root's S inputs over d atoms each, concatenated to shape (N, S * d).
        """
        (root,) = resolve_hierarchies(self.hierarchy, list(views))
        leaf_outputs = self._project_views([self.state], [views])
        root_codes = self._encode_node(root, leaf_outputs, self.state)
        return root_codes[0].transpose(0, 1).flatten(1)

    @override
    def _learn(self, samples: FeatureDataset) -> State:
        fitted_batch = self._fit_batch([samples])
        return fitted_batch.projections[0] | fitted_batch.state

    @override
    def _estimate(self, state: State, views: Views, year_grid: YearGrid) -> Estimate:
        (scores,) = self._compute_class_scores(_FittedBatch([state], state), [views])
        return convert_class_scores(scores, state["classes"], year_grid)[0]

    def _fit_and_predict(
        self, training_sets: Sequence[FeatureDataset], views_by_set: Sequence[Views]
    ) -> list[list[Estimate]]:
        """Fit all candidates on each training set, and predict the corresponding element of `views_by_set`."""
        fitted_batch = self._fit_batch(training_sets)
        scores_by_set = self._compute_class_scores(fitted_batch, views_by_set)
        estimates_by_set = []
        for training_set, views, padded_scores in zip(training_sets, views_by_set, scores_by_set, strict=True):
            # Drop the padding rows, and the classes that only other sets contain.
            page_count = len(next(iter(views.values())))
            classes = training_set.classes.unique()
            class_columns = torch.searchsorted(fitted_batch.state["classes"], classes)
            scores = padded_scores[:, :page_count, class_columns]
            estimates_by_set.append(convert_class_scores(scores, classes, training_set.timeline))
        return estimates_by_set

    def _fit_batch(self, training_sets: Sequence[FeatureDataset]) -> _FittedBatch:
        classes = torch.cat([training_set.classes for training_set in training_sets]).unique()
        projections = [self._fit_projections(training_set) for training_set in training_sets]
        training_batch = self._build_training_batch(training_sets, classes)
        node_outputs = self._project_views(projections, [training_set.views for training_set in training_sets])

        state = {"classes": classes}
        for root in resolve_hierarchies(self.hierarchy, list(training_sets[0].features)):
            codes = self._encode_node(root, node_outputs, state, training_batch=training_batch)
            state[_get_classifiers_key(root)] = fit_classifiers(codes, training_batch.labels, ridge=self.ridge)
        return _FittedBatch(projections, state)

    def _fit_projections(self, samples: FeatureDataset) -> State:
        projections: State = {}
        for view_name, features in samples.views.items():
            projection = call_memoized(
                fit_projection,
                features,
                is_histogram=view_name in samples.histogram_views,
                component_count=self.components,
                whitening=self.whitening,
            )
            projections |= add_key_prefix(view_name, projection)
        return projections

    def _build_training_batch(self, training_sets: Sequence[FeatureDataset], classes: Tensor) -> _TrainingBatch:
        labels_by_set = []
        initial_atom_indices = []
        dictionary_sample_indices = []
        for samples in training_sets:
            labels = (samples.classes[:, None] == classes).float()
            permutation = sample_indices(len(samples), len(samples), seed=self.seed, device=samples.device)
            # The atoms start as the first `atoms_per_class` samples of each class, in random order.
            shuffled_labels = labels[permutation]
            ranks_in_class = (shuffled_labels.cumsum(0) * shuffled_labels).sum(1)
            labels_by_set.append(labels)
            initial_atom_indices.append(permutation[ranks_in_class <= self.atoms_per_class])
            dictionary_sample_indices.append(permutation[:_MAX_DICTIONARY_SAMPLES])
        return _TrainingBatch(self._stack_problems(labels_by_set), initial_atom_indices, dictionary_sample_indices)

    def _compute_class_scores(self, fitted_batch: _FittedBatch, views_by_set: Sequence[Views]) -> Tensor:
        """Return scores of shape (sets, candidates, N, K), in the order of `list_candidates`."""
        node_outputs = self._project_views(fitted_batch.projections, views_by_set)
        scores_by_root = []
        for root in resolve_hierarchies(self.hierarchy, list(views_by_set[0])):
            codes = self._encode_node(root, node_outputs, fitted_batch.state)
            classifiers = fitted_batch.state[_get_classifiers_key(root)]
            mean_scores = (codes @ classifiers).mean(1)
            scores_by_root.append(mean_scores.unflatten(0, (len(views_by_set), -1)))
        return torch.cat(scores_by_root, 1)

    def _project_views(self, projections_by_set: Sequence[State], views_by_set: Sequence[Views]) -> _NodeOutputs:
        """Compute the outputs of the leaves."""
        leaf_outputs: _NodeOutputs = {}
        for view_name in views_by_set[0]:
            components_by_set = [
                apply_projection(select_by_prefix(view_name, projections), views[view_name])
                for projections, views in zip(projections_by_set, views_by_set, strict=True)
            ]
            leaf_outputs[view_name] = self._stack_problems(components_by_set)
        return leaf_outputs

    def _encode_node(
        self,
        node: Hierarchy | str,
        node_outputs: _NodeOutputs,
        state: State,
        *,
        training_batch: _TrainingBatch | None = None,
    ) -> Tensor:
        """Return the output of a node, and add it and those of its descendants to `node_outputs`.

        With `training_batch`, the dictionaries of these nodes are first learned and added to `state`.
        """
        if node in node_outputs:
            return node_outputs[node]

        child_outputs = [self._encode_node(child, node_outputs, state, training_batch=training_batch) for child in node]
        inputs = self._join_child_outputs(child_outputs)
        lam_candidates = get_candidate_values(self.lam)
        set_count = len(inputs) // len(lam_candidates)
        lam = inputs.new_tensor(lam_candidates).repeat(set_count)

        dictionaries_key = f"{format_hierarchy(node)}/dictionaries"
        tolerance = _PREDICTION_TOLERANCE
        if training_batch is not None:
            state[dictionaries_key] = self._learn_node_dictionaries(inputs, lam, training_batch)
            tolerance = _TRAINING_TOLERANCE
        node_outputs[node] = joint_sparse_codes(inputs, state[dictionaries_key], lam, tolerance=tolerance)
        return node_outputs[node]

    def _join_child_outputs(self, child_outputs: list[Tensor]) -> Tensor:
        """Pad the outputs to one size, join them along the view axis, and scale each vector to unit norm."""
        size = max(output.shape[-1] for output in child_outputs)
        inputs = torch.cat([F.pad(output, (0, size - output.shape[-1])) for output in child_outputs], 1)
        inputs = F.normalize(inputs, dim=-1)
        if self.hierarchy == "concatenated":
            concatenated_inputs = inputs.transpose(1, 2).flatten(2)
            return F.normalize(concatenated_inputs, dim=-1)[:, None]
        return inputs

    def _learn_node_dictionaries(self, inputs: Tensor, lam: Tensor, training_batch: _TrainingBatch) -> Tensor:
        samples = self._gather_samples(inputs, training_batch.dictionary_sample_indices)
        initial_dictionaries = self._gather_samples(inputs, training_batch.initial_atom_indices)
        dictionaries = call_memoized(learn_dictionaries, samples, initial_dictionaries, lam, epoch_count=self.epochs)
        if not self.supervised:
            return dictionaries
        labels = self._gather_samples(training_batch.labels, training_batch.dictionary_sample_indices)
        return call_memoized(
            fine_tune_dictionaries,
            samples,
            labels,
            dictionaries,
            lam,
            ridge=self.ridge,
            step_count=self.steps,
            learning_rate=self.rate,
        )

    def _stack_problems(self, rows_by_set: list[Tensor]) -> Tensor:
        """Pad each set's rows of shape (N, m) with zeros, and repeat them for each λ, to shape (P, 1, N, m)."""
        lam_count = len(get_candidate_values(self.lam))
        padded_rows = pad_sequence(rows_by_set, batch_first=True)
        return padded_rows.repeat_interleave(lam_count, 0)[:, None]

    def _gather_samples(self, values: Tensor, indices_by_set: list[Tensor]) -> Tensor:
        """Select each set's samples from a tensor of shape (P, S, N, m), and pad shorter selections with zeros."""
        # Prepend a row of zeros and shift the indices, so that the padding index 0 selects that row.
        shifted_indices = self._stack_problems([indices[:, None] + 1 for indices in indices_by_set])
        return F.pad(values, (0, 0, 1, 0)).take_along_dim(shifted_indices, 2)


def _get_classifiers_key(root: Hierarchy) -> str:
    return f"{format_hierarchy(root)}/classifiers"
