"""The learned binarizer, a small U-Net after BiNet."""

from mdating.ink.binet.inference import binet, binet_logits

__all__ = ["binet", "binet_logits"]
