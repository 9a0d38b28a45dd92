"""An edit of the library outdates the stages that use the edited code, and no others."""

import shutil
from pathlib import Path

import pytest

import rubricmill
from rubricmill.build.stages import STAGES, stage_class
from rubricmill.runner import code_hash
from rubricmill.runner.pieces import fingerprint_of
from testbed.exports import quick_build, word_problems

LIBRARY = Path(rubricmill.__file__).parent


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """The stages' code is hashed in a copy of the library, which the returned function edits."""
    copy = shutil.copytree(LIBRARY, tmp_path / "rubricmill", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(code_hash, "_LIBRARY", copy)
    monkeypatch.setattr(
        "rubricmill.runner.pieces.code_hash",
        lambda file: code_hash.code_hash(copy / file.relative_to(LIBRARY)),
    )

    def append_to(name):
        with (copy / name).open("a") as file:
            file.write("\n")
        code_hash.code_hash.cache_clear()
        code_hash._read.cache_clear()

    return append_to


@pytest.mark.parametrize(
    ("file", "outdated", "untouched"),
    [
        ("stages/routing/domains.py", {"routed_prompts"}, set(STAGES) - {"routed_prompts"}),
        ("stages/export/templates/card.md.jinja", {"shards"}, set(STAGES) - {"shards"}),
        ("stages/shared/leaks/weights.json", {"clean_prompts", "shards"}, {"raw_prompts", "unique_prompts"}),
        ("reward/formulas.py", {"rubrics", "difficulty", "shards"}, {"unique_prompts"}),
        ("verifiers/programs/inside/harness.py", {"rubrics", "difficulty"}, set()),
        ("core/hashing.py", set(STAGES), set()),
        ("workbench/doctor.py", set(), set(STAGES)),
    ],
)
def test_an_edit_changes_the_fingerprints_of_the_stages_that_use_it(
    edit, tmp_path, server, file, outdated, untouched
):
    build = quick_build(tmp_path / "set", server, word_problems(1))
    before = {name: fingerprint_of(build.stage(name)) for name in STAGES}
    edit(file)
    changed = {name for name in STAGES if fingerprint_of(build.stage(name)) != before[name]}
    assert outdated <= changed and not untouched & changed


def test_a_fix_reaches_rows_that_were_built_before_it_at_no_cost(edit, tmp_path, server, monkeypatch):
    def domains():
        build = quick_build(tmp_path / "set", server, word_problems(3)).run()
        return set(build.context.table("routed_prompts").scan().collect()["domain"])

    assert domains() == {"math"}
    paid = len(server.requests)
    monkeypatch.setattr(f"{stage_class('routed_prompts').__module__}._usual_domain", lambda verifiers: "sums")
    assert domains() == {"math"}
    edit("stages/routing/stage.py")
    assert (domains(), len(server.requests)) == ({"sums"}, paid)
