import re

from tests.helpers.paths import REPOSITORY_ROOT


def test_private_torch_calls_are_in_one_module():
    private_call = re.compile(r"\btorch\.(ops\b|(\w+\.)*_[a-zA-Z])")
    source_paths = (REPOSITORY_ROOT / "mdating").rglob("*.py")
    callers = [path.name for path in source_paths if private_call.search(path.read_text(encoding="utf-8"))]
    assert callers == ["torch_internals.py"]
