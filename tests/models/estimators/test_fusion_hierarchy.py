import pytest

from mdating.errors import MdatingError
from mdating.models.estimators.fusion_hierarchy import HIERARCHY_PRESETS, format_hierarchy, resolve_hierarchies

VIEW_NAMES = ["G", "E", "H", "R"]


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        ("a1", "[G,E,H,R]"),
        ("a2", "[[G,E],[H,R]]"),
        ("a3", "[[[G,E],H],R]"),
        ("a4", "[[G,E,H],R]"),
        ("a5", "[[G,E,H],[E,H,R]]"),
    ],
)
def test_resolve_hierarchies_expands_preset(preset, expected):
    (hierarchy,) = resolve_hierarchies(preset, VIEW_NAMES)
    assert format_hierarchy(hierarchy) == expected


def test_resolve_hierarchies_search_includes_every_preset():
    preset_hierarchies = {resolve_hierarchies(preset, VIEW_NAMES)[0] for preset in HIERARCHY_PRESETS}
    assert preset_hierarchies < set(resolve_hierarchies("search", VIEW_NAMES))


@pytest.mark.parametrize(
    ("setting", "view_names", "expected_message"),
    [
        ("a9", VIEW_NAMES, "Unknown hierarchy 'a9'"),
        ("a5", ["G", "E"], "requires four views"),
        ([["G", "X"]], ["G", "E"], "unknown view 'X'"),
        ([[], "G"], ["G", "E"], "empty list"),
    ],
)
def test_resolve_hierarchies_rejects_invalid_setting(setting, view_names, expected_message):
    with pytest.raises(MdatingError, match=expected_message):
        resolve_hierarchies(setting, view_names)
