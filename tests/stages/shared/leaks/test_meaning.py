"""The two passes by meaning, with the real model."""

import pytest

from rubricmill.stages.shared.embeddings import Embedder
from rubricmill.stages.shared.leaks import LeakFinder
from rubricmill.stages.shared.leaks import restatements as restatements_module
from testbed import leak_cases, leak_trials
from testbed import leak_examples as ex

pytestmark = pytest.mark.integration

FORMULA = r"What is the minimum of $\frac{t^2+3}{\sqrt{t-1}}$ as $t$ ranges over the reals above 1?"
REWORDED_TWIN = (
    "Each morning Marisol picks 63 apricots, hands 9 to her neighbour and dries the others on racks of 18. "
    "How many racks are filled after 4 mornings?"
)


class Counting(Embedder):
    def __init__(self):
        super().__init__("english")
        self.texts = set()

    def encode(self, texts):
        self.texts.update(texts)
        return super().encode(texts)


def test_a_formula_in_other_words_is_a_leak_and_other_numbers_in_other_words_a_twin():
    found = LeakFinder(ex.items_of(ex.ITEMS), embedder=Embedder("english")).find(
        [FORMULA, REWORDED_TWIN, *ex.CLEAN]
    )
    assert found.select("position", "verdict", "item").rows() == [
        (0, "contaminated", 2),
        (1, "benchmark_twin", 0),
    ]


def test_natural_twins_are_found(public_data):
    items = leak_cases.benchmarks()["gsm8k"]
    twins = [case for case in leak_cases.written("gsm8k_twins", items) if case.group.startswith("natural")]
    finder = LeakFinder([item.record for item in items], embedder=Embedder("english"))
    found = finder.find([case.text for case in twins if case.held_out])
    assert (found["verdict"] != "doubtful").sum() >= 0.97 * sum(case.held_out for case in twins)


def test_an_instruction_with_other_numbers_and_another_topic_is_no_twin():
    frame = "Write a {} word essay in {} paragraphs, in a formal tone and with a clear thesis at the start, "
    frame += "about {}."
    items = ex.items_of([*ex.ITEMS, frame.format(300, 4, "the causes of the French Revolution")])
    texts = [frame.format(500, 6, "the ethics of eating farmed salmon")]
    assert set(LeakFinder(items, embedder=Embedder("english")).find(texts)["verdict"]) <= {"doubtful"}


def test_the_model_reads_neither_far_prompts_nor_the_items():
    embedder = Counting()
    LeakFinder(ex.items_of(ex.ITEMS), embedder=embedder).find([ex.CLEAN[0], ex.CLEAN[3], ""])
    assert not embedder.texts & {*ex.ITEMS, *ex.CLEAN}


def test_a_score_does_not_depend_on_the_other_texts(monkeypatch):
    finder = LeakFinder(ex.items_of(ex.ITEMS), embedder=Embedder("english"))
    texts = [*ex.CLEAN, FORMULA, REWORDED_TWIN, ex.ORCHARD_RESTATED, ex.ORCHARD[:110], ex.CODE[:95]]
    together = finder.find(texts)
    monkeypatch.setattr(restatements_module, "TEXTS_A_PRODUCT", 1)
    assert finder.find(texts).equals(together)
    alone = [score for text in texts for score in finder.find([text])["score"]]
    assert alone == together["score"].to_list()


@pytest.mark.parametrize("items", [["7"], ["the"], ["?!"], [ex.CHINESE], ["def f(x):"]])
def test_degenerate_indexes_drop_nothing(items):
    finder = LeakFinder(ex.items_of(items), embedder=Embedder("english"))
    found = finder.find([ex.CLEAN[0], "", "def parse(line):\n    return line.split()"])
    assert set(found["verdict"]) <= {"doubtful"}


def test_few_rows_reach_the_model_where_all_are_near_something(public_data):
    trial, embedder = leak_trials.competition(leak_trials.standard()), Counting()
    finder = LeakFinder([item.record for item in trial.items], embedder=embedder)
    clean = [case.text for case in trial.clean if case.held_out][:1000]
    finder.find(clean)
    assert len(embedder.texts & set(clean)) <= 50
    leaks = [case.text for case in trial.leaks if case.held_out and case.group == "rephrased MATH"]
    assert (finder.find(leaks)["verdict"] != "doubtful").sum() >= 0.8 * len(leaks)
