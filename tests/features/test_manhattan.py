import numpy as np
import torch

from mdating.features.contours import Contours
from mdating.features.manhattan import look_ahead


def look_up_own_directions(mask, distance):
    contours = Contours(torch.from_numpy(mask)[None, None])
    return look_ahead(contours, contours.direction, distance, metric="manhattan", fill_value=-1)


def test_look_ahead_fills_every_step_of_contour_smaller_than_distance():
    assert look_up_own_directions(np.ones((4, 4), bool), 7).unique().tolist() == [-1]


def test_look_ahead_pairs_points_of_diagonal_edge_at_odd_distance():
    assert (look_up_own_directions(np.eye(30, dtype=bool), 7) >= 0).all()
