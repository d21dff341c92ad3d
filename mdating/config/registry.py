"""The registry of components (views, estimators and calibrations) that configs and model files select by name."""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from typing import Any, ClassVar, Self

from mdating.config.settings import Settings
from mdating.errors import MdatingError

#: Every subclass of `Component` that sets `kind`, in order of definition.
_REGISTRY: list[type[Any]] = []


class Component(Settings):
    """Settings that are selected by name from the subclasses of one base class, such as `View` or `Estimator`.

    Defining a subclass that sets `kind` registers it. Other packages provide subclasses through entry points,
    which are imported only when their `kind` is requested.

    Attributes:
        kind: The name of the subclass in configs and model files.
        entry_point_group: On a base class, the entry point group in which other packages declare subclasses.
        discovery_package: On a base class, the package whose modules define the built-in subclasses.
    """

    kind: ClassVar[str]
    entry_point_group: ClassVar[str] = ""
    discovery_package: ClassVar[str] = ""

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        super().__pydantic_init_subclass__(**kwargs)
        if "kind" in vars(cls):
            _REGISTRY.append(cls)

    @classmethod
    def get_registered_classes(cls) -> dict[str, type[Self]]:
        """List the registered subclasses, after importing the modules of `discovery_package`.

        Returns:
            Each subclass by its `kind`, in alphabetical order.
        """
        if cls.discovery_package:
            _import_submodules(cls.discovery_package)
        classes = {subclass.kind: subclass for subclass in _REGISTRY if issubclass(subclass, cls)}
        return dict(sorted(classes.items()))

    @classmethod
    def get_plugin_entry_points(cls) -> dict[str, metadata.EntryPoint]:
        """List the subclasses that installed packages declare, without importing them.

        Returns:
            Each entry point by its name, which is the `kind` of its class.
        """
        entry_points = metadata.entry_points(group=cls.entry_point_group)
        return {entry_point.name: entry_point for entry_point in entry_points}

    @classmethod
    def build(cls, description: Mapping[str, Any], *, section: str = "") -> Self:
        """Instantiate the subclass that `description["kind"]` names.

        The kind is only a look-up key, so a model file cannot make mdating import an arbitrary module.

        Args:
            description: The `kind` and the settings, as `to_dict` returns them.
            section: The dotted name of the settings in error messages. The default is the kind.

        Returns:
            The validated component.

        Raises:
            MdatingError: If the kind is unknown, its plugin cannot be loaded, or a setting is invalid.
        """
        values = dict(description)
        kind = values.pop("kind", None)
        subclass = cls._find_subclass(kind)
        return subclass.from_mapping(values, section=section or kind)

    def to_dict(self) -> dict[str, Any]:
        """Serialize the component.

        Returns:
            The `kind` and the settings, as JSON values.
        """
        return {"kind": self.kind, **self.model_dump(mode="json")}

    @classmethod
    def _find_subclass(cls, kind: object) -> type[Self]:
        registered_classes = cls.get_registered_classes()
        if isinstance(kind, str) and kind in registered_classes:
            return registered_classes[kind]
        entry_points = cls.get_plugin_entry_points()
        if isinstance(kind, str) and kind in entry_points:
            return cls._load_plugin(entry_points[kind])
        available_kinds = ", ".join(registered_classes | entry_points)
        raise MdatingError(f"Unknown {cls.__name__.lower()} {kind!r}: use one of {available_kinds}.")

    @classmethod
    def _load_plugin(cls, entry_point: metadata.EntryPoint) -> type[Self]:
        package_name = entry_point.dist.name if entry_point.dist else None
        plugin_name = f"the {cls.__name__.lower()} {entry_point.name} of the package {package_name}"
        try:
            plugin = entry_point.load()
        except Exception as error:  # Importing another package can raise anything.
            raise MdatingError(f"Cannot load {plugin_name}: {type(error).__name__}: {error}.") from error

        is_subclass = isinstance(plugin, type) and issubclass(plugin, cls)
        if not is_subclass or getattr(plugin, "kind", "") != entry_point.name:
            raise MdatingError(
                f"Cannot use {plugin_name}: it must be a subclass of {cls.__name__}, of kind {entry_point.name!r}."
            )
        return plugin


@cache
def _import_submodules(package_name: str) -> None:
    package = importlib.import_module(package_name)
    for module in pkgutil.walk_packages(package.__path__, f"{package_name}."):
        importlib.import_module(module.name)
