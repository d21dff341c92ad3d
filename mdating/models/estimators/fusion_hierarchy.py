"""Fusion hierarchies: trees that define the order in which views (kinds of feature) are fused."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from mdating.errors import MdatingError

#: An inner node of the tree. Each child is the name of a view, or another inner node.
type Hierarchy = tuple[str | Hierarchy, ...]

#: The five hierarchies of Adam et al. (2022), as interpreted from the paper's text. A leaf is an index into the views,
#: which in the paper are Gabor, edge-hinge, HOG and ResNet.
HIERARCHY_PRESETS: dict[str, tuple[Any, ...]] = {
    "a1": (0, 1, 2, 3),
    "a2": ((0, 1), (2, 3)),
    "a3": (((0, 1), 2), 3),
    "a4": ((0, 1, 2), 3),
    "a5": ((0, 1, 2), (1, 2, 3)),
}

_PRESET_VIEW_COUNT = 4


def resolve_hierarchies(setting: str | Sequence[Any], view_names: Sequence[str]) -> list[Hierarchy]:
    """Resolve the value of the `hierarchy` setting to trees of view names.

    Args:
        setting: A key of `HIERARCHY_PRESETS`, "concatenated", "search", or nested sequences of view names. "a1" and
            "concatenated" are flat and accept any number of views. The other presets require four.
        view_names: The available views, in order.

    Returns:
        Every candidate tree for "search", and else a single tree.

    Raises:
        MdatingError: If `setting` is unknown, contains an empty list, or does not match `view_names`.

    Examples:
        >>> resolve_hierarchies("a4", ["gabor", "edge_hinge", "hog", "resnet18"])
        [(('gabor', 'edge_hinge', 'hog'), 'resnet18')]
    """
    if not isinstance(setting, str):
        return [_resolve_leaves(setting, {view_name: view_name for view_name in view_names})]
    if setting == "search":
        return _list_search_candidates(tuple(view_names))
    if setting in ("a1", "concatenated"):
        return [tuple(view_names)]
    if setting not in HIERARCHY_PRESETS:
        valid_names = ", ".join([*HIERARCHY_PRESETS, "concatenated", "search"])
        raise MdatingError(f"Unknown hierarchy {setting!r}: use {valid_names}, or nested lists of views.")
    if len(view_names) != _PRESET_VIEW_COUNT:
        raise MdatingError(
            f"hierarchy={setting} requires four views, got {len(view_names)}: use a1, search, or nested lists of views."
        )
    return [_resolve_leaves(HIERARCHY_PRESETS[setting], dict(enumerate(view_names)))]


def format_hierarchy(node: Hierarchy | str) -> str:
    """Format a tree in the syntax of a config. The result is also the node's key prefix in model files.

    Args:
        node: A tree, or the name of a view.

    Returns:
        Nested lists without spaces.

    Examples:
        >>> format_hierarchy((("gabor", "hog"), "resnet18"))
        '[[gabor,hog],resnet18]'
    """
    if isinstance(node, str):
        return node
    return f"[{','.join(map(format_hierarchy, node))}]"


def _resolve_leaves(tree: Sequence[Any], view_name_by_leaf: Mapping[Any, str]) -> Hierarchy:
    """Convert nested sequences to tuples, and replace each leaf with its view name."""
    if not tree:
        raise MdatingError(f"Each list in hierarchy must contain at least one view, got the empty list {list(tree)}.")
    children: list[str | Hierarchy] = []
    for child in tree:
        if isinstance(child, list | tuple):
            children.append(_resolve_leaves(child, view_name_by_leaf))
        elif isinstance(child, str | int) and child in view_name_by_leaf:
            children.append(view_name_by_leaf[child])
        else:
            valid_names = ", ".join(view_name_by_leaf.values())
            raise MdatingError(f"hierarchy contains the unknown view {child!r}: the views are {valid_names}.")
    return tuple(children)


def _list_search_candidates(view_names: tuple[str, ...]) -> list[Hierarchy]:
    """List the trees that "search" compares. For four views, they include all presets.

    They are the flat tree; each pair, or each subset of all views but one, fused first; each pair fused with its
    complement; and each two subsets of all views but one fused with each other.
    """
    candidates: list[Hierarchy] = [view_names]
    if len(view_names) > 2:
        leave_one_out_subsets = list(combinations(view_names, len(view_names) - 1))
        for subset in [*combinations(view_names, 2), *leave_one_out_subsets]:
            complement = tuple(view_name for view_name in view_names if view_name not in subset)
            candidates.append((subset, *complement))
            # The comparison keeps one of the two orders of the same partition.
            if len(complement) > 1 and subset < complement:
                candidates.append((subset, complement))
        candidates += combinations(leave_one_out_subsets, 2)
    if len(view_names) == _PRESET_VIEW_COUNT:
        # The only preset that the rules above do not generate.
        candidates += resolve_hierarchies("a3", view_names)
    return list(dict.fromkeys(candidates))
