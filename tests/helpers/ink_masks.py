"""Synthetic ink masks, and OpenCV's contours as an oracle."""

import cv2
import numpy as np
import torch
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays


def make_mask_strategy(*, max_length):
    """Return a Hypothesis strategy for bool arrays of up to `max_length` rows and columns."""
    return arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=max_length), fill=st.nothing())


def make_blob_mask(seed, *, shape=(60, 80), sigma=1.5, threshold=0.03):
    """Threshold blurred noise, which gives blobs and holes whose size grows with `sigma`."""
    noise = np.random.default_rng(seed).normal(size=shape)
    return cv2.GaussianBlur(noise, (0, 0), sigma) > threshold


def stack_images(*images, device="cpu"):
    """Stack arrays of shape (H, W) into a tensor of shape (B, 1, H, W)."""
    return torch.from_numpy(np.stack(images)).to(device)[:, None]


def find_opencv_contours(mask):
    """Return the (x, y) points of each contour of `mask` that has more than one pixel."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    return [contour[:, 0] for contour in contours if len(contour) > 1]
