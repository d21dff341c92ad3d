from functools import cached_property
from pathlib import Path

import pytest
from pydantic import PositiveInt

from mdating.config.settings import Settings, UserPath, compute_fingerprint
from mdating.errors import MdatingError


class ExampleConfig(Settings):
    count: PositiveInt = 1
    path: UserPath | None = None

    @cached_property
    def doubled_count(self):
        return 2 * self.count


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"cuont": 1}, r"example\.cuont: there is no such setting"),
        ({"count": -2}, r"example\.count: .*greater than 0, got -2"),
        ({"path": " "}, r"example\.path: expected the path of a file or directory"),
    ],
)
def test_from_mapping_names_invalid_setting(values, message):
    with pytest.raises(MdatingError, match=message):
        ExampleConfig.from_mapping(values, section="example")


def test_user_path_expands_home_directory():
    assert ExampleConfig(path="~/pages").path == Path.home() / "pages"


def test_clone_discards_cached_properties():
    config = ExampleConfig(count=1)
    assert config.doubled_count == 2
    assert config.clone(count=3).doubled_count == 6


def test_clone_validates_changes():
    with pytest.raises(MdatingError, match="count"):
        ExampleConfig().clone(count=0)


def test_compute_fingerprint_ignores_key_order():
    assert compute_fingerprint({"a": 1, "b": 2}) == compute_fingerprint({"b": 2, "a": 1})
    assert compute_fingerprint({"a": 1, "b": 2}) != compute_fingerprint({"a": 2, "b": 1})
