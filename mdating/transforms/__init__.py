"""torchvision v2 transforms for manuscript pages."""

from mdating.transforms.binarization import Binarize
from mdating.transforms.morphing import ElasticMorphing
from mdating.transforms.preprocessing import PreprocessPage

__all__ = ["Binarize", "ElasticMorphing", "PreprocessPage"]
