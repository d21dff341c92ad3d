"""The precision settings with which a host program may call mdating."""

from contextlib import contextmanager

import torch


@contextmanager
def use_float64_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def use_autocast():
    return torch.autocast("cpu", torch.bfloat16)
