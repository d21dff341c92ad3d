import importlib
from typing import ClassVar

import pytest

from mdating.config.registry import Component
from mdating.errors import MdatingError
from mdating.features.view import View
from mdating.inference.calibration import Calibration
from mdating.models.estimator import Estimator


class Shape(Component):
    pass


class Square(Shape):
    kind: ClassVar[str] = "square"
    length: int = 1


def test_build_restores_output_of_to_dict():
    assert Shape.build(Square(length=3).to_dict()) == Square(length=3)


@pytest.mark.parametrize("kind", ["circle", "hinge", None, ["square"]])
def test_build_rejects_kind_outside_base_class(kind):
    with pytest.raises(MdatingError, match=r"Unknown shape .*: use one of square\."):
        Shape.build({"kind": kind})


def test_get_registered_classes_imports_subpackages(tmp_path, monkeypatch):
    package = tmp_path / "example_components"
    (package / "nested").mkdir(parents=True)
    (package / "nested/__init__.py").touch()
    (package / "__init__.py").write_text(
        "from mdating.config.registry import Component\n"
        "class Base(Component):\n    discovery_package = 'example_components'"
    )
    (package / "nested/module.py").write_text(
        "from example_components import Base\nclass Deep(Base):\n    kind = 'deep'"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert list(importlib.import_module("example_components").Base.get_registered_classes()) == ["deep"]


@pytest.mark.parametrize(
    ("base_class", "stored_kinds"),
    [
        (View, "backbone cohinge deltahinge edge_hinge gabor hinge hog junclets quadhinge resnet18 script tcc"),
        (View, "soft_hinge thumbnail vectors zonehinge"),
        (Estimator, "fusion median ordinal svm"),
        (Calibration, "smoothing log_linear"),
    ],
)
def test_registry_contains_kinds_stored_in_model_files(base_class, stored_kinds):
    assert set(stored_kinds.split()) <= base_class.get_registered_classes().keys()
