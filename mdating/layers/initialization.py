"""Construction and seeded initialization of networks, without torch's global random number generator."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, override

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_RANDOM_INITIALIZERS = (nn.init.kaiming_uniform_, nn.init.uniform_, Tensor.uniform_, Tensor.normal_)


class _SkipRandomInitializers(TorchFunctionMode):
    @override
    def __torch_function__(self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function in _RANDOM_INITIALIZERS:
            return None
        return function(*args, **(kwargs or {}))


@contextmanager
def skip_initialization() -> Iterator[None]:
    """Construct layers on the CPU with uninitialized weights, for `load_state_dict` or `initialize_parameters`.

    Constructing them on the `meta` device would also work, but its initializers take a second to import.

    Yields:
        Nothing.
    """
    with torch.device("cpu"), _SkipRandomInitializers():
        yield


def initialize_parameters(network: nn.Module, *, seed: int) -> nn.Module:
    """Apply torch's default initialization, with a private random number generator.

    Args:
        network: A network of convolutions, linear layers and batch normalizations, on the CPU.
        seed: The seed of the generator.

    Returns:
        `network`, initialized in place.
    """
    generator = torch.Generator().manual_seed(seed)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.reset_parameters()
        elif isinstance(module, nn.Conv2d | nn.Linear):
            fan_in = module.weight[0].numel()
            bound = fan_in**-0.5
            for parameter in module.parameters():
                nn.init.uniform_(parameter, -bound, bound, generator)
    return network
