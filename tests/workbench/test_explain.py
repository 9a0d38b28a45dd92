from rubricmill.build.stages import STAGES
from rubricmill.workbench.explain.search import find_prompt
from rubricmill.workbench.explain.story import Story
from rubricmill.workbench.glossary import STAGE_TITLES
from testbed.builds import build_of


def test_a_survivors_story_lists_its_exact_and_near_copies(tmp_path):
    asked = "Describe how a lighthouse keeper spends a winter night."
    rows = [{"prompt": text} for text in (asked, "Name three rivers of Wales.", asked, asked.upper())]
    context = build_of(tmp_path, rows).run(until="unique_prompts").context

    chapters = dict(Story(context.workspace, find_prompt(context.store, asked)).chapters())

    assert [line.partition(" (")[0] for line in chapters["Ledger"]] == [
        f"prompts.jsonl, record {row}" for row in (0, 2, 3)
    ]


def test_every_stage_of_the_funnel_has_a_title():
    assert set(STAGE_TITLES) == set(STAGES) - {"benchmark_index"}
