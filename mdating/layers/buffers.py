"""Loading of buffers whose shapes depend on the data that a module has seen."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn


def resize_buffers(module: nn.Module, state_dict: Mapping[str, Tensor], prefix: str, *_: Any) -> None:
    """Give each buffer the shape of its stored value. Pass this to `register_load_state_dict_pre_hook`.

    Args:
        module: The module. The buffers of its children are not changed.
        state_dict: The state that is about to be loaded.
        prefix: The prefix of the module's keys in `state_dict`.
        *_: The other arguments of a hook, which are ignored.
    """
    for name, buffer in list(module.named_buffers(recurse=False)):
        stored_buffer = state_dict.get(prefix + name)
        if stored_buffer is not None:
            setattr(module, name, buffer.new_empty(stored_buffer.shape))
