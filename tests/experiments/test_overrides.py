import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st

from mdating.experiments.overrides import build_hydra_arguments


def parse_swept_values(argument):
    """Return the values that Hydra's own parser sweeps over for one argument."""
    parser = OverridesParser.create()
    override = parser.parse_override(build_hydra_arguments(["-m", argument])[1])
    if not override.is_sweep_override():
        return [override.value()]
    return [parser.parse_override(f"key={text}").value() for text in override.sweep_string_iterator()]


@pytest.mark.parametrize(
    ("argument", "expected_values"),
    [
        ("data.root=choice(A, B)", ["A", "B"]),
        ("data.root=choice(Genève (1),'x,y')", ["Genève (1)", "x,y"]),
        ("data.root=A,'x,y'", ["A", "x,y"]),
        ('data.root="x,y",A', ["x,y", "A"]),
        ("data.root=l'un,l'autre,1300_1325", ["l'un", "l'autre", "1300_1325"]),
        ("data.root=is here, really", ["is here, really"]),
        ("data.catalogue=null,c.csv", [None, "c.csv"]),
        ("cache_dir=c1,c2", ["c1", "c2"]),
        ("cache_dir=${oc.env:C,c1},c2", ["${oc.env:C,c1}", "c2"]),
        ("+network.initial_weights=null,é", [None, "é"]),
        ("data.credit=Ann, Bob", ["Ann, Bob"]),
    ],
)
def test_build_hydra_arguments_preserves_swept_paths(argument, expected_values, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "is here, really").mkdir()
    assert parse_swept_values(argument) == expected_values


@pytest.mark.parametrize("template", ["data.root={}", "data.root=choice({})"])
@given(names=st.lists(st.text("aé1_()[]=:*#\\/ع", min_size=1), min_size=2, max_size=4))
def test_build_hydra_arguments_preserves_arbitrary_names(template, names):
    assert parse_swept_values(template.format(",".join(names))) == names
