"""mdating's networks, features and codebooks as `torch.nn.Module`s, for use in other models and training loops."""

from mdating.nn.binet import BiNet
from mdating.nn.hinge import HingeHistogram
from mdating.nn.resnet import ResNet18Features
from mdating.nn.script import ScriptNetwork
from mdating.nn.sotm import SelfOrganizingTimeMap
from mdating.nn.sparse_coder import JointSparseCoder

__all__ = [
    "BiNet",
    "HingeHistogram",
    "JointSparseCoder",
    "ResNet18Features",
    "ScriptNetwork",
    "SelfOrganizingTimeMap",
]
