import html
import json
import re

import pytest

from rubricmill import Pipeline
from rubricmill.core.errors import InputError, RunError
from rubricmill.workbench.report import write_report
from rubricmill.workbench.report.overlap import side_by_side
from rubricmill.workbench.report.sample import parted
from testbed.browser import browser_page
from testbed.builds import served_by, write_recipe, write_rows
from testbed.exports import ADVICE, quick_build, word_problems
from testbed.model_server import Fault, ModelServer
from testbed.simulated_model import FACETS, SimulatedModel, criterion, response_with

MARKUP = '</script><img src=x onerror="document.title=1"><b>bold</b> {{ 7*7 }}'
ITEM = (
    "A ferry takes 14 lorries and 53 cars on each of its 6 daily crossings. How many vehicles is that a week?"
)
VAGUE = f"Feels right. {MARKUP}"


@pytest.fixture(scope="module")
def server():
    criteria = [*map(criterion, FACETS), criterion(VAGUE)]
    with ModelServer(SimulatedModel(criteria=criteria, rules={VAGUE: lambda _: None})) as running:
        yield running


@pytest.fixture(scope="module")
def full(tmp_path_factory, server):
    """A report with markup in its name, a prompt, a domain, a criterion and a benchmark item."""
    folder = tmp_path_factory.mktemp("full [1]")
    write_rows(folder / "eval.jsonl", [{"prompt": f"{ITEM} <b>bold"}])
    odd = {"prompt": f"Explain this page to me: {MARKUP}", "domain": "<b>web</b>"}
    rows = [
        *word_problems(22),
        *word_problems(1),
        ADVICE[0],
        odd,
        {"prompt": f"Please solve. {ITEM} <b>bold"},
    ]
    models = served_by(server, prices={"input": 10, "output": 10})
    build = quick_build(folder, server, rows, name=MARKUP, benchmarks=[{"path": "eval.jsonl"}], models=models)
    return write_report(build.run().context)


def body_of(report):
    return report.read_text().partition('<script id="charts"')[0]


def text_of(report, section):
    inside = re.search(rf'<section id="{section}">(.*?)</section>', body_of(report), re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", inside)).split())


def test_each_section_shows_the_builds_figures(full):
    charts = json.loads(re.search(r'type="application/json">(.*?)</script>', full.read_text())[1])

    assert [bars["x"] for bars in charts["funnel"]["data"]] == [[26, 25, *[24] * 8], [0, 1, 1, *[0] * 7]]
    assert "26 records = 24 kept + 2 dropped + 0 pending" in text_of(full, "gates")
    assert "all 24 rows are new" in text_of(full, "changes")
    assert body_of(full).count("<mark>A ferry takes 14 lorries") == 2
    assert "<b>web</b> 1 100%" in text_of(full, "difficulty")
    assert f"undecidable 2 2 {VAGUE}" in text_of(full, "rubrics")
    assert "Right verdicts on clear criteria 100%" in text_of(full, "trial")
    assert re.search(r"Total [\d, ]+ \$\d\.\d\d", text_of(full, "cost"))
    assert body_of(full).count('<table class="grid">') == 2


def test_users_text_is_escaped_wherever_it_stands(full):
    assert "<img src=x" not in full.read_text()
    assert "<b>bold" not in full.read_text()


def test_it_leads_with_a_failed_gate_and_works_from_any_stage(tmp_path, server):
    build = quick_build(tmp_path, server, word_problems(5))
    assert "Nothing is built yet" in body_of(write_report(build.context))
    assert "Built as far as unique_prompts" in body_of(
        write_report(build.run(until="unique_prompts").context)
    )
    assert "Every gate passed" in body_of(write_report(build.run().context))
    assert "The disk is full" in text_of(write_report(build.context, "The disk is full."), "attention")

    smaller = quick_build(tmp_path, server, word_problems(2))
    with pytest.raises(RunError):
        smaller.run()
    report = write_report(smaller.context)

    assert text_of(report, "attention").startswith("Needs attention A gate failed")
    assert "3 removed" in text_of(report, "changes") and "did not reach" in text_of(report, "changes")
    assert "Every gate passed" not in body_of(report)


def test_a_judge_that_failed_its_trial_is_shown_though_its_stage_stopped(tmp_path):
    with ModelServer(SimulatedModel(always_met=True)) as server, pytest.raises(RunError):
        (build := quick_build(tmp_path, server, ADVICE[:1])).run()

    assert "failed its trial" in text_of(write_report(build.context), "attention")


def test_long_rows_cannot_take_the_page_past_ten_megabytes(tmp_path, server):
    def turns(number):
        texts = [f"{number} {turn} " + '"<' * 900 for turn in range(7)]
        return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]

    build = quick_build(tmp_path, server, [{"messages": turns(number)} for number in range(100)])
    report = write_report(build.run(until="raw_prompts").context)

    assert 6_500_000 < report.stat().st_size < 10_000_000


def test_shared_words_are_marked_and_a_long_prompt_is_cut_around_them():
    prompt, item = side_by_side(
        "filler " * 900 + "HOW many eggs are left?", "So how many eggs remain? 卵は何個"
    )

    assert [text for text, shared in prompt if shared] == ["HOW many eggs"]
    assert [text for text, shared in item if shared] == ["how many eggs"]
    assert len("".join(text for text, _ in prompt)) <= 1502


def built(folder, server, rows=None, limit=None, **keys):
    usual = {
        "models": served_by(server, prices={"input": 100, "output": 100}),
        "difficulty": {"keep": [0, 1]},
    }
    Pipeline(write_recipe(folder, rows, **usual | keys)).build(limit=limit)
    return folder / "build" / "report.html"


def test_a_quiet_night_and_a_preview_keep_the_cost_and_the_last_change(tmp_path, server):
    built(tmp_path, server, word_problems(5))
    assert "This build: 16 model calls" in text_of(built(tmp_path, server, word_problems(7)), "cost")
    built(tmp_path, server, word_problems(3, start=50), limit=1)
    after_preview = text_of(write_report(quick_build(tmp_path, server).context), "cost")
    assert "This build: 16 model calls" in after_preview
    assert "To date, previews included: 64 model calls" in after_preview

    quiet = built(tmp_path, server, word_problems(7))
    assert "This build: no model calls. To date, previews included: 64 model calls" in text_of(quiet, "cost")
    assert "preview 8 model calls" in text_of(quiet, "cost")
    assert "Nothing changed since the last build. The last build that changed" in text_of(quiet, "changes")
    assert "2 added" in text_of(quiet, "changes")


def test_a_preview_beside_an_unfinished_build_has_its_own_cost(tmp_path):
    with ModelServer(lambda body: Fault(401)) as server:
        with pytest.raises(InputError):
            built(tmp_path, server, word_problems(5))
        server.answer, refused = SimulatedModel(), len(server.requests)
        built(tmp_path, server, limit=2)
        whole = text_of(built(tmp_path, server), "cost")
    assert "This build: 16 model calls" in text_of(tmp_path / "build" / "preview" / "report.html", "cost")
    assert (f"This build: {refused + 24} model calls" in whole, "preview 16 model calls" in whole) == (
        True,
        True,
    )


def test_old_figures_stand_under_the_band_that_they_were_measured_with(tmp_path, server):
    built(tmp_path, server, word_problems(5))
    report = write_report(quick_build(tmp_path, server, difficulty={"keep": [0.4, 0.6]}).context)
    assert "from 0% to 100%" in text_of(report, "difficulty")
    assert "settings have changed since difficulty , shards were built" in text_of(report, "attention")


def test_after_a_failure_no_row_is_shown_as_kept(tmp_path):
    with ModelServer(SimulatedModel()) as server:
        report = built(tmp_path, server, word_problems(5))
        server.answer = lambda body: Fault(401)
        with pytest.raises(InputError):
            built(tmp_path, server, word_problems(7))
    assert "7 records are pending" in text_of(report, "attention")
    assert re.findall('data-reason="(\\w+)">\n', body_of(report)) == ["unfinished"] * 7


def test_a_prompt_whose_rewards_do_not_spread_is_not_said_to_fail(tmp_path):
    model, pair = SimulatedModel(), {"chosen": response_with(5), "rejected": response_with(1)}
    rows = [ADVICE[0] | pair, *word_problems(3)]

    def answer(body):
        return response_with(3) if body["messages"][-1]["content"] == ADVICE[0]["prompt"] else model(body)

    with ModelServer(answer) as server:
        report = built(tmp_path, server, rows, difficulty={"keep": [0.01, 0.99]})
    assert "no_spread 1 Difficulty Its rollouts earn about the same reward" in text_of(report, "funnel")
    assert "nearly always" not in text_of(report, "funnel")
    assert '"No spread"' in report.read_text()


def test_a_small_set_has_every_record_whole_and_each_grid_its_scores(tmp_path, server):
    opening = "It depends on the flour. " * 60
    pair = {"chosen": opening + "So weigh it. " * 9, "rejected": opening + "Guess."}
    long = {"prompt": "Some history first. " * 200 + "What is 2 + 2, in furlongs?", "answer": "4"}
    report = built(
        tmp_path, server, [*word_problems(120), long, ADVICE[0] | pair], rubrics={"on_fail": "mark"}
    )
    rows = text_of(report, "rows")
    assert (rows.startswith("Every record"), body_of(report).count('<details class="row"')) == (True, 122)
    assert long["prompt"] in rows
    assert (rows.count("the flour."), "So weigh it. " * 9 in rows, "Guess." in rows) == (120, True, True)
    assert re.search(r"Score( [01]\.\d\d){4}", rows)


def test_very_long_responses_are_shown_where_they_differ():
    texts = ["Alike. " * 3000 + ending + " More." * 3000 for ending in ("Right.", "Wrong.")]
    (_, first), (_, second) = (parted(text, texts) for text in texts)
    assert ("Right." in first[:200], "Wrong." in second[:200], len(first) < 7000) == (True, True, True)


@pytest.mark.integration
def test_in_a_browser_it_draws_searches_and_fetches_nothing(full):
    with browser_page() as page:
        fetched, complaints = [], []
        page.on("request", lambda request: fetched.append(request.url))
        page.on("pageerror", complaints.append)
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(full.as_uri())
        visible = page.locator(".row:visible")

        page.locator("[data-chart=removed] .bars .point").first.wait_for()
        assert page.locator("[data-chart] .plot-container").count() == 4
        assert "<b>web</b>" in page.locator("[data-chart=domains] .ytick").all_text_contents()
        assert page.title().startswith(MARKUP)

        assert visible.count() == 20
        page.get_by_role("button", name="Show more").click()
        assert visible.count() == 26
        page.get_by_role("link", name="duplicate").click()
        assert visible.count() == 1
        page.select_option("#reason", "")
        page.fill("#search", "RYE bread")
        assert visible.count() == 1
        visible.locator("summary").click()
        assert visible.locator(".grid td[title=met]").first.is_visible()
        assert VAGUE in visible.locator(".removed").inner_text()

        page.set_viewport_size({"width": 420, "height": 800})
        page.wait_for_function("() => document.documentElement.scrollWidth <= 420")
        assert (len(fetched), complaints) == (1, [])
