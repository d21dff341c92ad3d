"""What users expect of any `nn.Module`, for each public one."""

import copy
import pickle
from collections.abc import Callable
from typing import NamedTuple

import pytest
import torch
from torch import Tensor, nn

import mdating.nn
from mdating.nn import BiNet, HingeHistogram, JointSparseCoder, ResNet18Features, ScriptNetwork, SelfOrganizingTimeMap
from tests.helpers.precision import use_autocast, use_float64_default


class Case(NamedTuple):
    """A constructor, the inputs of its module, and a way to make that module ready, if it is not."""

    construct: Callable[[], nn.Module]
    inputs: Tensor
    fit: Callable[[nn.Module], nn.Module] = lambda module: module


def draw_values(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


IMAGES = draw_values(2, 1, 19, 27)
BAGS = draw_values(4, 30, 6)
VIEWS = draw_values(4, 2, 12) - 0.5
CASES = {
    "binet": Case(lambda: BiNet(widths=(4, 4, 4, 4)), IMAGES),
    "script": Case(lambda: ScriptNetwork((4, 6, 8)), IMAGES),
    "resnet": Case(lambda: ResNet18Features(layer=1), IMAGES),
    "hinge": Case(HingeHistogram, IMAGES < 0.5),
    "soft_hinge": Case(lambda: HingeHistogram("soft_hinge", leg=2), IMAGES),
    "sotm": Case(lambda: SelfOrganizingTimeMap(4), BAGS, lambda module: module.fit(BAGS, [0, 0, 1, 1])),
    "coder": Case(lambda: JointSparseCoder(atom_count=5), VIEWS, lambda module: module.fit(VIEWS, epochs=1)),
}
DIFFERENTIABLE_NAMES = ["binet", "script", "resnet", "soft_hinge", "coder"]
IMAGE_NAMES = ["binet", "script", "resnet", "soft_hinge"]


@pytest.fixture(scope="module")
def modules_by_name():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        return {name: case.fit(case.construct()).eval() for name, case in CASES.items()}


@pytest.fixture(params=CASES)
def name(request):
    return request.param


@pytest.fixture
def module(modules_by_name, name):
    return copy.deepcopy(modules_by_name[name])


@pytest.fixture
def inputs(name):
    return CASES[name].inputs.clone()


def compute_relative_error(result, expected):
    return (result.double() - expected).norm() / expected.norm()


def test_cases_cover_all_public_modules(modules_by_name):
    assert {type(module).__name__ for module in modules_by_name.values()} == set(mdating.nn.__all__)


def test_state_dict_restores_a_new_module(module, inputs, name):
    restored_module = CASES[name].construct().eval()

    restored_module.load_state_dict(module.state_dict())

    assert torch.equal(restored_module(inputs), module(inputs))


def test_pickle_restores_the_module(module, inputs):
    assert torch.equal(pickle.loads(pickle.dumps(module))(inputs), module(inputs))


@pytest.mark.parametrize("name", ["sotm", "coder"])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))])
def test_clone_of_an_unfitted_module_loads_a_state_dict(module, inputs, name, clone):
    cloned_module = clone(CASES[name].construct())

    cloned_module.load_state_dict(module.state_dict())

    assert torch.equal(cloned_module(inputs), module(inputs))


@pytest.mark.parametrize(("dtype", "max_error"), [(torch.float64, 1e-3), (torch.float16, 0.05), (torch.bfloat16, 0.2)])
def test_to_sets_the_dtype_of_the_output(module, inputs, dtype, max_error):
    expected = module(inputs)

    result = module.to(dtype)(inputs)

    assert result.dtype == dtype
    assert compute_relative_error(result, expected) < max_error


def test_to_moves_the_module_to_the_device(module, inputs, device):
    assert module.to(device)(inputs.to(device)).device.type == device.type


@pytest.mark.parametrize("name", ["binet", "script", "resnet"])
def test_network_runs_on_any_device_type(module, inputs):
    expected_shape = module(inputs).shape

    assert module.to("meta")(inputs.to("meta")).shape == expected_shape


@pytest.mark.parametrize("name", ["hinge", "soft_hinge", "sotm", "coder"])
def test_data_dependent_module_rejects_another_device_type(module, inputs):
    with pytest.raises(ValueError, match="must be on the CPU or on a CUDA device, got the device meta"):
        module.to("meta")(inputs.to("meta"))


@pytest.mark.parametrize(("use_setting", "max_error"), [(use_autocast, 0.05), (use_float64_default, 1e-6)])
def test_forward_accepts_the_precision_settings_of_the_caller(module, inputs, use_setting, max_error):
    expected = module(inputs)

    with use_setting():
        result = module(inputs)

    assert compute_relative_error(result, expected) < max_error


@pytest.mark.slow
def test_compiled_module_matches_eager_mode(module, inputs, name):
    inputs.requires_grad_(name in DIFFERENTIABLE_NAMES)
    expected = module(inputs)
    has_static_graph = name in ("binet", "script", "resnet")

    result = torch.compile(module, backend="aot_eager", fullgraph=has_static_graph)(inputs)

    torch.testing.assert_close(result, expected, atol=1e-4, rtol=1e-4)
    if inputs.requires_grad:
        gradients = [torch.autograd.grad(outputs[..., ::2].sum(), inputs) for outputs in (result, expected)]
        torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("name", DIFFERENTIABLE_NAMES)
def test_forward_passes_gradcheck_for_inputs_and_parameters(module, inputs):
    parameters = dict(module.double().named_parameters())

    def call_module(inputs, *values):
        return torch.func.functional_call(module, dict(zip(parameters, values, strict=True)), inputs)

    arguments = (inputs.double().requires_grad_(), *parameters.values())
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        assert torch.autograd.gradcheck(call_module, arguments, fast_mode=True)


@pytest.mark.parametrize("name", DIFFERENTIABLE_NAMES)
def test_backward_after_autocast_gives_finite_gradients(module, inputs):
    with use_autocast():
        outputs = module.train()(inputs.requires_grad_())

    outputs[..., ::2].sum().backward()

    assert all(tensor.grad.isfinite().all() and tensor.grad.any() for tensor in (inputs, *module.parameters()))


@pytest.mark.parametrize("name", IMAGE_NAMES)
@pytest.mark.parametrize("size", [(1, 1), (1, 37), (45, 2)])
@pytest.mark.parametrize("is_training", [False, True])
def test_forward_and_backward_accept_one_tiny_image(module, size, is_training):
    image = draw_values(1, 1, *size).requires_grad_()

    outputs = module.train(is_training)(image)
    outputs.sum().backward()

    assert outputs.isfinite().all()
    assert image.grad.isfinite().all()


@pytest.mark.parametrize("name", IMAGE_NAMES)
def test_forward_of_uint8_matches_floats_with_other_strides(module, inputs):
    images = (inputs * 255).byte()
    float_images = (images / 255).permute(0, 3, 2, 1).contiguous().permute(0, 3, 2, 1)

    torch.testing.assert_close(module(images), module(float_images), atol=1e-4, rtol=1e-4)
