"""The contract of every public tensor operation: the same result for equivalent inputs, or an error that names them."""

import dataclasses
import inspect
import math
import re
from functools import cache
from pkgutil import resolve_name

import pytest
import torch
from torchvision import tv_tensors

from mdating.corpus.pages import list_pages
from mdating.datasets import collate_pages
from mdating.features.contours import Contours
from tests.helpers.markdown import DOCS_DIRECTORY, MARKDOWN_PATHS
from tests.helpers.precision import use_autocast, use_float64_default
from tests.helpers.public_operations import OPERATIONS, make_images, make_masks

OPERATION_PACKAGES = ("mdating.nn", "mdating.transforms")
#: What the docs show from the packages of the tensor operations, for plugins to subclass or receive.
EXTENSION_POINTS = {
    "mdating.features.view.Batch",
    "mdating.features.view.View",
    "mdating.models.estimator.Estimate",
    "mdating.models.estimator.Estimator",
}
#: A missing weights file raises `MdatingError`, which the networks' own tests check.
UNCHECKED_PARAMETERS = {"weights", "options"}
ARGUMENT_ERRORS = (TypeError, ValueError)
FLOAT_DTYPES = (torch.float32, torch.float64, torch.float16, torch.bfloat16)


def parametrize_operations(*input_kinds):
    """Run a test for the operations with one of `input_kinds`, or for all."""
    parameters = []
    for operation in OPERATIONS:
        if not input_kinds or operation.input_kind in input_kinds:
            marks = [pytest.mark.network] if operation.downloads_weights else []
            parameters.append(pytest.param(operation, id=str(operation), marks=marks))
    return pytest.mark.parametrize("operation", parameters)


def run_operation(operation, tensor, **options):
    """Call an operation, and return all values of its result as a list of tensors."""
    value = Contours(tensor) if operation.input_kind == "contours" else tensor
    return flatten_result(operation(value, **options))


def flatten_result(result):
    if isinstance(result, Contours):
        result = (result.position, result.direction, result.get_successors(1))
    if result is None:
        return []
    if dataclasses.is_dataclass(result):
        result = dataclasses.astuple(result)
    if isinstance(result, tuple | list):
        return [tensor for value in result for tensor in flatten_result(value)]
    if isinstance(result, torch.Tensor):
        return [result.detach().as_subclass(torch.Tensor)]
    return [torch.tensor(result, dtype=torch.float64)]


@cache
def get_expected_result(operation):
    """Return the result for the operation's valid input."""
    return run_operation(operation, operation.make_input())


def assert_expected_result(actual_tensors, operation, *, tolerance=None, check_dtype=True):
    tolerance = operation.tolerance if tolerance is None else tolerance
    for actual, expected in zip(actual_tensors, get_expected_result(operation), strict=True):
        atol = tolerance * expected.abs().max().item() if tolerance else 0
        torch.testing.assert_close(actual, expected, atol=atol, rtol=0, check_dtype=check_dtype)


def assert_rejected(operation, value, *, parameter, **options):
    """Check that the error names the parameter, and then says what it got. Return that last part."""
    with pytest.raises(ARGUMENT_ERRORS, match=rf"(?s)\b{parameter}\b.* got ") as error_info:
        operation(value, **options)
    return str(error_info.value).partition(" got ")[2]


def list_documented_operations():
    """List the names in the packages of tensor operations that the API reference or a code example shows."""
    paths = set()
    for markdown_path in MARKDOWN_PATHS:
        text = markdown_path.read_text(encoding="utf-8")
        paths.update(re.findall(r"^::: (\S+)", text, re.MULTILINE))
        for module, names in re.findall(r"^from (\S+) import (.+)", text, re.MULTILINE):
            paths.update(f"{module}.{name}" for name in names.split(", "))
    pattern = re.compile(r"mdating\.(features|ink|layers|models|nn|ops|transforms)\.")
    return set(filter(pattern.match, paths)) - EXTENSION_POINTS


def test_contract_covers_documented_operations():
    assert {operation.path for operation in OPERATIONS} == list_documented_operations()


@pytest.mark.parametrize("package", OPERATION_PACKAGES)
def test_reference_documents_all_exports(package):
    assert {f"{package}.{name}" for name in resolve_name(package).__all__} <= list_documented_operations()


def test_contract_covers_functions_in_guide_table():
    guide = (DOCS_DIRECTORY / "guides/python.md").read_text(encoding="utf-8")
    function_cells = re.findall(r"^\| `(?:ink|features|models)\..*?\|(.*)\|$", guide, re.MULTILINE)

    function_names = set(re.findall(r"`(\w+)`", " ".join(function_cells)))

    assert "otsu" in function_names
    assert function_names <= {operation.path.rpartition(".")[2] for operation in OPERATIONS}


@parametrize_operations()
def test_contract_has_invalid_values_for_every_parameter(operation):
    parameters = set(inspect.signature(resolve_name(operation.path)).parameters)

    assert parameters - UNCHECKED_PARAMETERS <= {operation.parameter, *operation.invalid_options}


@parametrize_operations()
def test_valid_input_gives_finite_result_that_is_not_constant(operation):
    values = torch.cat([tensor.flatten().to(torch.complex128) for tensor in get_expected_result(operation)])

    assert values.isfinite().all()
    assert (values != values[0]).any()


@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
@parametrize_operations("image", "probabilities", "counts")
def test_floats_give_result_of_uint8(operation, dtype):
    floats = (operation.make_input() / 255).to(dtype)
    result = run_operation(operation, floats)

    tolerance = operation.tolerance
    if get_expected_result(operation)[0].dtype == torch.uint8:  # The result is an image in the encoding of the input.
        assert result[0].dtype == dtype
        result = [result[0].double() * 255]
        tolerance = 1.5 / 255
    elif dtype.itemsize == 2 and tolerance > 0:  # A continuous operation propagates the rounding error of its input.
        tolerance = 10 * torch.finfo(dtype).eps
    assert_expected_result(result, operation, tolerance=tolerance, check_dtype=False)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float32], ids=str)
@parametrize_operations("mask")
def test_mask_operation_rejects_grey_image(operation, dtype):
    value_text = assert_rejected(operation, operation.make_input().to(dtype), parameter=operation.parameter)

    assert str(dtype) in value_text


@parametrize_operations("contours")
def test_contour_operation_rejects_masks(operation):
    assert "torch.bool" in assert_rejected(operation, operation.make_input(), parameter="contours")


@parametrize_operations("mask", "contours")
def test_any_nonzero_byte_is_ink(operation):
    pillow_masks = (operation.make_input().byte() * 255).view(torch.bool)

    assert_expected_result(run_operation(operation, pillow_masks), operation)


@parametrize_operations()
def test_arguments_are_unchanged(operation):
    valid_input = operation.make_input()
    inputs = [valid_input]
    if valid_input.dtype == torch.uint8:
        inputs.append(valid_input / 255)
    arguments = [*inputs, *(value for value in operation.options.values() if isinstance(value, torch.Tensor))]
    copies = [argument.clone() for argument in arguments]

    for tensor in inputs:
        for output in run_operation(operation, tensor):
            output.zero_()  # This would also change an argument that shares its memory.

    torch.testing.assert_close(arguments, copies, atol=0, rtol=0)


@parametrize_operations("contours")
def test_contours_are_unchanged(operation):
    contours = Contours(operation.make_input())

    for other_operation in OPERATIONS:
        if other_operation.input_kind == "contours":
            other_operation(contours).zero_()

    assert_expected_result([operation(contours)], operation)


@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(lambda tensor: tensor.mT.contiguous().mT, id="transposed"),
        pytest.param(lambda tensor: tensor.repeat_interleave(2, -1)[..., 1::2], id="strided"),
        pytest.param(lambda tensor: tensor.movedim(0, -1).contiguous().movedim(-1, 0), id="batch_last"),
    ],
)
@parametrize_operations()
def test_result_is_independent_of_memory_layout(operation, convert):
    assert_expected_result(run_operation(operation, convert(operation.make_input())), operation)


@parametrize_operations("image", "probabilities", "mask")
def test_result_is_independent_of_tensor_subclass(operation):
    assert_expected_result(run_operation(operation, tv_tensors.Image(operation.make_input())), operation)


@parametrize_operations("image", "probabilities", "vectors")
def test_input_may_require_gradients(operation):
    floats = operation.make_input()
    if floats.dtype == torch.uint8:
        floats = floats / 255
    expected = run_operation(operation, floats)

    result = run_operation(operation, floats.requires_grad_())

    torch.testing.assert_close(result, expected, atol=1e-4, rtol=1e-4)


@parametrize_operations()
def test_result_is_independent_of_autocast(operation):
    tensor = operation.make_input()

    with use_autocast():
        result = run_operation(operation, tensor)

    if operation.follows_autocast:
        assert_expected_result(result, operation, tolerance=0.1, check_dtype=False)
    else:
        assert_expected_result(result, operation)


@parametrize_operations()
def test_result_is_independent_of_default_dtype(operation):
    tensor = operation.make_input()
    get_expected_result(operation)  # Constructs a module, which would otherwise get float64 weights.

    with use_float64_default():
        result = run_operation(operation, tensor)

    assert_expected_result(result, operation)


@pytest.mark.parametrize("value", [math.nan, math.inf, -0.5, 255.0])
@parametrize_operations("image", "probabilities", "counts", "vectors")
def test_invalid_float_is_rejected(operation, value):
    floats = operation.make_input() / 255
    floats.view(-1)[floats.numel() // 2] = value
    is_valid_count = operation.input_kind == "counts" and value > 0

    if math.isfinite(value) and (operation.takes_any_range or is_valid_count):
        assert all(tensor.isfinite().all() for tensor in run_operation(operation, floats))
    else:
        value_text = assert_rejected(operation, floats, parameter=operation.parameter)
        assert f"{value:g}" in value_text


@pytest.mark.parametrize("axis", range(4))
@parametrize_operations("image", "probabilities", "mask")
def test_empty_batch_is_rejected(operation, axis):
    empty_batch = operation.make_input().narrow(axis, 0, 0)

    assert str(tuple(empty_batch.shape)) in assert_rejected(operation, empty_batch, parameter=operation.parameter)


@parametrize_operations("counts", "vectors")
def test_input_without_rows_gives_finite_result_or_is_rejected(operation):
    try:
        result = run_operation(operation, operation.make_input()[:0])
    except ValueError:
        assert_rejected(operation, operation.make_input()[:0], parameter=operation.parameter)
    else:
        assert all(tensor.isfinite().all() for tensor in result)


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (2, 3)], ids=str)
@parametrize_operations("image", "probabilities", "mask", "contours")
def test_tiny_image_gives_finite_result_or_is_rejected(operation, size):
    tiny_image = operation.make_input()[..., : size[0], : size[1]]

    try:
        result = run_operation(operation, tiny_image)
    except ValueError:
        assert_rejected(operation, tiny_image, parameter=operation.parameter)
    else:
        assert all(tensor.isfinite().all() for tensor in result)


@pytest.mark.parametrize("value", [0, 255])
@parametrize_operations()
def test_uniform_input_gives_finite_result(operation, value):
    result = run_operation(operation, torch.full_like(operation.make_input(), value))

    assert all(tensor.isfinite().all() for tensor in result)


@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(lambda tensor: tensor.numpy(), id="array"),
        pytest.param(lambda tensor: None, id="none"),
        pytest.param(lambda tensor: tensor.flatten()[0], id="scalar"),
        pytest.param(lambda tensor: tensor.to(torch.complex64), id="complex"),
    ],
)
@parametrize_operations()
def test_invalid_input_is_rejected(operation, convert):
    assert_rejected(operation, convert(operation.make_input()), parameter=f"({operation.parameter}|inputs)")


@parametrize_operations()
def test_invalid_option_is_rejected(operation):
    value = operation.make_input()
    if operation.input_kind == "contours":
        value = Contours(value)

    for name, invalid_values in operation.invalid_options.items():
        for invalid_value in invalid_values:
            value_text = assert_rejected(operation, value, parameter=name, **{name: invalid_value})
            if isinstance(invalid_value, int | float | str):
                assert str(invalid_value) in value_text


@pytest.mark.parametrize(
    ("parameter", "call_method"),
    [
        ("length", lambda contours: contours.then(contours.direction, 0)),
        ("values", lambda contours: contours.then(contours.direction.repeat(2), 1)),
        ("bins", lambda contours: contours.count(contours.direction, 7)),
        ("bins", lambda contours: contours.count(contours.direction - 1, 8)),
        ("bins", lambda contours: contours.count(contours.direction.float(), 8)),
        ("size", lambda contours: contours.count(contours.direction, 2**30)),
        ("length", lambda contours: contours.get_leg_codes(64)),
        ("distance", lambda contours: contours.get_angle_pairs(7, distance=-1)),
    ],
)
def test_contours_method_rejects_invalid_argument(parameter, call_method):
    assert_rejected(call_method, Contours(make_masks()), parameter=parameter)


@pytest.mark.parametrize("dtype", FLOAT_DTYPES, ids=str)
def test_list_pages_decodes_floats_to_pixels_of_uint8(dtype):
    """`Model.predict` reads its tensors through `list_pages`."""
    images = make_images()
    floats = (images / 255).to(dtype)

    grey_pages = [torch.from_numpy(page.read().grey) for page in list_pages(floats)]

    assert torch.equal(torch.stack(grey_pages)[:, None], images)
    assert torch.equal(floats, (images / 255).to(dtype))


def test_collate_pages_pads_floats_like_uint8():
    first_image, second_image = make_images()
    images = [first_image[:, :20], second_image[..., :30]]

    batch = collate_pages([(image / 255, 1300) for image in images])

    assert torch.equal(batch.images, collate_pages([(image, 1300) for image in images]).images / 255)
