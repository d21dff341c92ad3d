"""Every public tensor operation, with valid and invalid arguments, for the contract test."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch

from mdating.corpus.synthetic.handwriting import generate_page
from mdating.features.contours import Contours

#: Invalid values of an integer that must be positive, and of a number that must not be negative.
INVALID_COUNTS = (0, -1, 2.5, "3")
INVALID_NUMBERS = (-0.5, math.nan, math.inf, "1")
INVALID_LEGS = (*INVALID_COUNTS, 64)
INVALID_LEG_TUPLES = (5, (), (5, 64), (0,))
INVALID_BIN_COUNTS = (*INVALID_COUNTS, 1, 1000)


@dataclass(frozen=True, eq=False)
class Operation:
    """A public function, or a module or transform that is constructed from `options` and then called.

    Attributes:
        path: The dotted name in the docs.
        parameter: The name of the first tensor parameter in error messages.
        input_kind: "image", "mask", "contours", "probabilities", "counts" or "vectors".
        make_input: Returns the valid input. An image is uint8, and "contours" are made from bool masks.
        options: The other arguments.
        invalid_options: The invalid values of each other parameter.
        initialize: Prepares a constructed module for calls, and returns it.
        tolerance: The allowed difference between equivalent calls, relative to the largest output.
        follows_autocast: Whether the output may have a reduced precision under autocast, as that of torch's layers.
        takes_any_range: Whether floats outside [0, 1] are valid.
        downloads_weights: Whether a call needs the network once.
    """

    path: str
    parameter: str
    input_kind: str
    make_input: Callable[[], torch.Tensor]
    options: dict[str, Any] = field(default_factory=dict)
    invalid_options: dict[str, tuple] = field(default_factory=dict)
    initialize: Callable[[torch.nn.Module], torch.nn.Module] = torch.nn.Module.eval
    tolerance: float = 0
    follows_autocast: bool = False
    takes_any_range: bool = False
    downloads_weights: bool = False

    def __str__(self):
        string_options = [value for value in self.options.values() if isinstance(value, str)]
        return "-".join([self.path.rpartition(".")[2], *string_options])

    def __call__(self, value, **options):
        """Run the operation on `value` with a fixed seed. `options` replace the valid ones."""
        function = self._bind_options(self.options | options) if options else self._default_function
        torch.manual_seed(0)
        return function(value)

    @cached_property
    def _default_function(self):
        return self._bind_options(self.options)

    def _bind_options(self, options):
        target = resolve_name(self.path)
        if not isinstance(target, type) or not issubclass(target, torch.nn.Module):
            return partial(target, **options)
        torch.manual_seed(0)
        return self.initialize(target(**options))


@cache
def _get_page_pixels():
    return np.array(generate_page(0.4, 2, 0, size=(400, 480)).convert("L"))


def make_page():
    """Return an image with enough lines for layout analysis."""
    return torch.tensor(_get_page_pixels()[None, None, 100:340, 80:320])


def make_images():
    page = make_page()
    return torch.cat([page[..., 20:68, 30:86], page[..., 120:168, 100:156]])


def make_masks():
    return make_images() < 130


def make_probabilities():
    return 255 - make_images()[..., :32, :40]


def make_vectors(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).random(shape, dtype=np.float32))


def make_invalid_vectors(*shape):
    """Return invalid values for a float tensor parameter of `shape`."""
    vectors = make_vectors(*shape)
    return (vectors.numpy(), vectors * math.nan, vectors[None], vectors[..., :1], vectors[:0], vectors.long())


def _describe_image_operation(path, parameter, *, make_input=make_images, **fields):
    return Operation(path, parameter, "image", make_input, **fields)


def _describe_mask_operation(path, **fields):
    return Operation(path, "masks", "mask", make_masks, **fields)


def _describe_contour_operation(path, *, options=None, **invalid_options):
    return Operation(path, "contours", "contours", make_masks, options or {}, invalid_options)


def _describe_vector_operation(path, parameter, *, shape, **fields):
    make_input = partial(make_vectors, *shape, seed=1)
    return Operation(
        path, parameter, "vectors", make_input, tolerance=_SOLVER_TOLERANCE, takes_any_range=True, **fields
    )


def _load_pretrained(module):
    return type(module).from_pretrained()


def _make_step_zones(zone, dtype=torch.int32):
    return torch.full_like(Contours(make_masks()).direction, zone, dtype=dtype)


_INVALID_FIELD_SETTINGS = {"displacement": INVALID_NUMBERS, "radius": (*INVALID_NUMBERS, 0, 1e9)}
_INVALID_QUADHINGE_SETTINGS = {"legs": INVALID_LEG_TUPLES, "bins": (*INVALID_BIN_COUNTS, 7), "bends": INVALID_COUNTS}
_INVALID_PITCHES = (*INVALID_NUMBERS, 0)
_INVALID_SEEDS = (0.5, None, 2**64)
_INVALID_SOM_SETTINGS = {
    "epochs": INVALID_COUNTS,
    "samples_per_node": INVALID_COUNTS,
    "rate": (*INVALID_NUMBERS, 0, 1.5),
    "seed": _INVALID_SEEDS,
}
_INVALID_CODING_SETTINGS = {
    "lam": (*INVALID_NUMBERS, 0),
    "tolerance": (*INVALID_NUMBERS, 0),
    "max_iterations": INVALID_COUNTS,
}
_INVALID_WIDTHS = (8, (), (8, 8), (8, 0, 8), (8, 0, 8, 8))
_ROUNDING_TOLERANCE = 1e-5
_SOLVER_TOLERANCE = 1e-3

FUNCTIONS = [
    _describe_image_operation("mdating.ink.thresholds.otsu", "grey"),
    _describe_image_operation(
        "mdating.ink.thresholds.sauvola",
        "grey",
        invalid_options={"window": (*INVALID_COUNTS, 1, 50, 183), "k": (*INVALID_NUMBERS, 1.5)},
    ),
    _describe_image_operation("mdating.ink.binet.binet", "grey"),
    _describe_image_operation("mdating.ink.binet.binet_logits", "grey", tolerance=_ROUNDING_TOLERANCE),
    _describe_image_operation(
        "mdating.ink.morphing.morph",
        "pages",
        invalid_options=_INVALID_FIELD_SETTINGS | {"seed": _INVALID_SEEDS, "interpolation": ("bicubic",)},
        takes_any_range=True,
    ),
    _describe_image_operation(
        "mdating.ink.layout.find_layout",
        "grey",
        make_input=make_page,
        invalid_options={"regions": (make_page(), make_masks()[:1], "all")},
    ),
    _describe_mask_operation("mdating.features.contours.Contours"),
    _describe_contour_operation("mdating.features.hinges.hinge", leg=INVALID_LEGS, bins=INVALID_BIN_COUNTS),
    _describe_contour_operation(
        "mdating.features.hinges.cohinge",
        metric=("euclidean",),
        leg=INVALID_LEGS,
        distance=INVALID_COUNTS,
        bins=INVALID_BIN_COUNTS,
    ),
    _describe_contour_operation(
        "mdating.features.hinges.quadhinge",
        arc=("step", None),
        step_zones=(_make_step_zones(1), _make_step_zones(-1), _make_step_zones(0)[:1], _make_step_zones(0, float)),
        zone_count=(*INVALID_COUNTS, 2),
        **_INVALID_QUADHINGE_SETTINGS,
    ),
    _describe_contour_operation(
        "mdating.features.hinges.deltahinge", leg=INVALID_LEGS, distance=INVALID_COUNTS, bins=INVALID_BIN_COUNTS
    ),
    _describe_contour_operation(
        "mdating.features.hinges.triple_chain_code", metric=("euclidean",), distance=INVALID_COUNTS
    ),
    _describe_contour_operation(
        "mdating.features.zones.zonehinge", options={"pitch": 30}, pitch=_INVALID_PITCHES, **_INVALID_QUADHINGE_SETTINGS
    ),
    _describe_contour_operation("mdating.features.zones.line_zones", options={"pitch": 30}, pitch=_INVALID_PITCHES),
    # This length takes the convolution, which autocast would affect.
    _describe_mask_operation(
        "mdating.features.edge_hinge.edge_hinge", options={"length": 6}, invalid_options={"length": (*INVALID_LEGS, 1)}
    ),
    _describe_mask_operation("mdating.features.thinning.thin"),
    _describe_mask_operation("mdating.features.junclets.junclets"),
    Operation(
        "mdating.features.pixels.shares",
        "counts",
        "counts",
        lambda: torch.tensor([[3, 0, 50], [0, 0, 0]], dtype=torch.uint8),
        tolerance=_ROUNDING_TOLERANCE,
    ),
    _describe_image_operation(
        "mdating.features.gabor.gabor",
        "images",
        options={"frequencies": (0.3, 0.2)},
        invalid_options={"frequencies": (0.25, (), (0.25, 0), (0.6,), (math.nan,)), "orientations": INVALID_COUNTS},
        tolerance=_ROUNDING_TOLERANCE,
    ),
    _describe_image_operation(
        "mdating.features.gabor.gabor_responses",
        "images",
        options={"frequency": 0.25},
        invalid_options={"frequency": (*INVALID_NUMBERS, 0, 0.6), "orientations": INVALID_COUNTS},
        tolerance=_ROUNDING_TOLERANCE,
    ),
    _describe_image_operation(
        "mdating.features.hog.hog",
        "images",
        invalid_options={"orientations": (*INVALID_COUNTS, 1000), "cell": INVALID_COUNTS, "block": INVALID_COUNTS},
        tolerance=_ROUNDING_TOLERANCE,
    ),
    _describe_image_operation(
        "mdating.features.resnet.resnet18",
        "images",
        options={"layer": 1},
        invalid_options={"layer": (*INVALID_COUNTS, 5), "reduced": ("no",)},
        tolerance=_ROUNDING_TOLERANCE,
        downloads_weights=True,
    ),
    Operation(
        "mdating.features.soft_hinge.soft_hinge",
        "ink",
        "probabilities",
        make_probabilities,
        invalid_options={"leg": INVALID_LEGS, "bins": INVALID_BIN_COUNTS, "softness": (*INVALID_NUMBERS, 0, 1.5)},
        tolerance=_ROUNDING_TOLERANCE,
    ),
    _describe_vector_operation(
        "mdating.models.som.nearest",
        "points",
        shape=(30, 4),
        options={"nodes": make_vectors(9, 4)},
        invalid_options={"nodes": make_invalid_vectors(9, 4)},
    ),
    _describe_vector_operation(
        "mdating.models.som.train_som",
        "points",
        shape=(30, 4),
        options={"start": make_vectors(3, 3, 4), "epochs": 3},
        invalid_options=_INVALID_SOM_SETTINGS | {"start": (*make_invalid_vectors(3, 3, 4), make_vectors(2, 3, 4))},
    ),
    _describe_vector_operation(
        "mdating.models.sparse_coding.joint_sparse_codes",
        "samples",
        shape=(2, 3, 6),
        options={"dictionaries": make_vectors(2, 4, 6), "lam": 0.1},
        invalid_options=_INVALID_CODING_SETTINGS | {"dictionaries": make_invalid_vectors(2, 4, 6)},
    ),
]

MODULES = [
    _describe_image_operation(
        "mdating.nn.BiNet",
        "images",
        invalid_options={"widths": _INVALID_WIDTHS},
        initialize=_load_pretrained,
        tolerance=_ROUNDING_TOLERANCE,
        follows_autocast=True,
    ),
    _describe_image_operation(
        "mdating.nn.ResNet18Features",
        "images",
        options={"layer": 1},
        invalid_options={"layer": (*INVALID_COUNTS, 5)},
        tolerance=_ROUNDING_TOLERANCE,
        follows_autocast=True,
    ),
    Operation(
        "mdating.nn.ScriptNetwork",
        "ink",
        "probabilities",
        make_probabilities,
        invalid_options={"widths": _INVALID_WIDTHS, "network_pitch": INVALID_COUNTS},
        initialize=_load_pretrained,
        tolerance=_SOLVER_TOLERANCE,
        follows_autocast=True,
    ),
    *(
        Operation(
            "mdating.nn.HingeHistogram",
            "ink",
            "mask",
            make_masks,
            options={"kind": kind},
            invalid_options={"kind": ("hog",)},
        )
        for kind in ("hinge", "cohinge", "quadhinge", "deltahinge", "tcc", "zonehinge", "edge_hinge")
    ),
    Operation(
        "mdating.nn.HingeHistogram",
        "ink",
        "probabilities",
        make_probabilities,
        options={"kind": "soft_hinge"},
        invalid_options={"kind": (None,), "leg": INVALID_LEGS},
        tolerance=_ROUNDING_TOLERANCE,
    ),
    _describe_vector_operation(
        "mdating.nn.SelfOrganizingTimeMap",
        "bags",
        shape=(2, 20, 4),
        options={"size": 4, "epochs": 2},
        invalid_options=_INVALID_SOM_SETTINGS | {"size": (*INVALID_COUNTS, 5)},
        initialize=lambda module: module.fit(make_vectors(2, 20, 4), [1300, 1400]),
    ),
    _describe_vector_operation(
        "mdating.nn.JointSparseCoder",
        "samples",
        shape=(3, 2, 6),
        options={"in_features": (6, 6), "atom_count": 4},
        invalid_options=_INVALID_CODING_SETTINGS | {"in_features": (*INVALID_COUNTS, ()), "atom_count": INVALID_COUNTS},
    ),
]

TRANSFORMS = [
    *(
        _describe_image_operation(
            "mdating.transforms.Binarize",
            "image",
            options={"method": method},
            invalid_options={"method": ("niblack", None)},
        )
        for method in ("binet", "otsu", "sauvola")
    ),
    _describe_image_operation(
        "mdating.transforms.ElasticMorphing", "image", invalid_options=_INVALID_FIELD_SETTINGS, takes_any_range=True
    ),
    _describe_image_operation(
        "mdating.transforms.PreprocessPage",
        "image",
        make_input=make_page,
        invalid_options={"line_pitch": (*INVALID_COUNTS, 201), "extent": ("raw",)},
    ),
]

OPERATIONS = [*FUNCTIONS, *MODULES, *TRANSFORMS]
