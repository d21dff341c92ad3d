import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from mdating.inference.results import Dating
from mdating.workbench.ui import reference_list


@pytest.mark.parametrize("new_status", [None, "unfamiliar"], ids=["pending", "unfamiliar"])
def test_patch_matching_does_not_render_references_of_previous_orientation(new_status, monkeypatch):
    matching_tasks = []
    rendered_rotations = []
    element = SimpleNamespace(content="", is_deleted=False)
    monkeypatch.setattr(reference_list, "_MATCHING_DELAY_SECONDS", 0)
    monkeypatch.setattr(reference_list, "create_trusted_html", lambda: element)
    monkeypatch.setattr(reference_list, "background_tasks", SimpleNamespace(create=matching_tasks.append))
    monkeypatch.setattr(reference_list, "_render_patch_url", lambda *_: "data:")
    references = reference_list.ReferenceList(SimpleNamespace(active_model=SimpleNamespace(corpus_directory="corpus")))
    monkeypatch.setattr(references, "_preprocess_entry", lambda *_: "page")
    monkeypatch.setattr(references, "_render_references", lambda dating, _: rendered_rotations.append(dating.rotation))

    dating = Dating("f1.jpg", 1, "ok", rotation=0, nearest=("reference",))
    references.show_references(None, dating)
    rendered_rotations.clear()
    if new_status is None:
        references.clear_references()
    else:
        references.show_references(None, replace(dating, status=new_status, rotation=90))
    (matching_task,) = matching_tasks
    asyncio.run(matching_task)
    assert 0 not in rendered_rotations
