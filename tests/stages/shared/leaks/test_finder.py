import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rubricmill.recipe.decontaminate import Decontaminate
from rubricmill.stages.shared.leaks import BenchmarkItem, LeakFinder
from rubricmill.stages.shared.leaks import finder as finder_module
from rubricmill.stages.shared.leaks.text import KeyTable
from testbed import leak_examples as ex
from testbed import leak_trials


@pytest.fixture(scope="module")
def finder():
    return LeakFinder(ex.items_of(ex.ITEMS))


def verdicts(finder, texts):
    found = dict(finder.find(texts).select("position", "verdict").iter_rows())
    return [found.get(position) for position in range(len(texts))]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        str.upper,
        lambda text: text.replace(" ", "\u200b\n"),
        lambda text: f"<p>{text.replace(' ', '&nbsp;')}</p>",
        lambda text: text.replace(r"\frac", r"\dfrac").replace(r"\left", "").replace(r"\right", ""),
        lambda text: text.translate({code: code + 0xFEE0 for code in range(0x21, 0x7F)}),
        lambda text: "> " + text.replace(" ", "\n> "),
        lambda text: f"Exercise 7, for 10 points: {text} Show your work.",
        lambda text: "The committee met again on Tuesday. " * 20_000 + text + "\nThe end." * 500,
    ],
)
def test_copies_are_found_in_every_script_and_dress(finder, change):
    found = finder.copies([change(text) for text in ex.ITEMS])
    assert found["item"].to_list() == list(range(len(ex.ITEMS)))


@pytest.mark.parametrize(
    "stripped",
    [
        "\n[asy]\nunitsize(12); draw(circle(origin, 4), dashed); label(midpoint(chord), north);"
        " fill(sector(origin, 4, 0, 60), lightgray); dot(intersectionpoint(tangent, secant));\n[/asy]",
        "\n>>> shaded_area(radius=4, chord_length=4, include_tangent=True, rounding='nearest')\n1.45\n"
        ">>> shaded_area(radius=9, chord_length=0, include_tangent=False, rounding='never')\n0.0\n",
    ],
)
def test_an_item_without_its_figure_or_examples_is_a_copy(stripped):
    question = (
        "A chord of length 4 cuts a circle of radius 4 into two parts, and the smaller part is shaded. "
        "Find the area of the shaded part."
    )
    generic = "What is the area of the shaded region in the figure below?"
    finder = LeakFinder(ex.items_of([question + stripped, generic + stripped.replace("4", "7")]))
    assert finder.copies([question, generic])["position"].to_list() == [0]


def test_a_copy_with_its_sentences_moved_is_no_twin():
    first = "A ferry that crosses the northern sound every morning carries 48 passengers and their bicycles."
    second = "At the lighthouse landing 15 of them go ashore to walk along the cliffs toward the old village."
    finder = LeakFinder(ex.items_of([f"{first} {second}"]))
    assert verdicts(finder, [f"{second} {first}"]) == ["contaminated"]


def test_a_copy_with_a_typo_is_a_copy(finder):
    assert finder.copies([ex.ORCHARD.replace("neighbour", "nieghbor")]).height == 1


def test_clean_prompts_match_nothing(finder):
    assert finder.find(ex.CLEAN).is_empty()


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (ex.ORCHARD_TWIN, "benchmark_twin"),
        (ex.ORCHARD.replace("48", "148"), "benchmark_twin"),
        (ex.ORCHARD.replace("6 mornings", "six mornings"), "contaminated"),
        (ex.ORCHARD.replace("48", "@").replace("15", "48").replace("@", "15"), "benchmark_twin"),
        (ex.CHINESE.replace("64", "72"), "benchmark_twin"),
        (r"Simplify $\sqrt{57}$.", "benchmark_twin"),
    ],
)
def test_other_numbers_make_a_twin(finder, text, verdict):
    assert verdicts(finder, [text]) == [verdict]
    assert finder.copies([text]).height == (verdict == "contaminated")


def test_a_short_item_that_begins_another_question_is_no_copy(finder):
    assert finder.copies([r"Simplify $\sqrt{578} + \sqrt{2}$.", r"Simplify $\sqrt{5780}$."]).is_empty()


def test_an_item_of_one_word_is_found_only_as_a_sentence():
    texts = ["Write a limerick about the weather.", "Weather?", 'Define this word: "weather"', "4) weather"]
    assert LeakFinder(ex.items_of(["weather"])).copies(texts)["position"].to_list() == [1, 2, 3]


def test_another_operator_makes_a_twin_of_a_formula():
    finder = LeakFinder(ex.items_of(["What is 17 + 26?"]))
    texts = ["what is 17+26", "What is 17 - 26?", "What is 17 * 26?"]
    assert verdicts(finder, texts) == ["contaminated", "benchmark_twin", "benchmark_twin"]


def test_a_copy_is_named_among_items_that_differ_only_in_numbers():
    items = [ex.ORCHARD.replace("48", str(count)) for count in range(100, 140)]
    assert LeakFinder(ex.items_of(items)).copies([items[31]])["item"].to_list() == [31]


def test_a_restatement_comes_with_its_evidence(finder):
    (match,) = finder.find([ex.ORCHARD_RESTATED]).to_dicts()
    assert (match["verdict"], match["rule"], match["item_text"]) == ("contaminated", "words", ex.ORCHARD)
    assert match["number_overlap"] == 1
    assert "48 apricots" in match["shared_text"]


@pytest.mark.parametrize(
    "text",
    [
        "\n\n".join([*ex.CLEAN * 30, ex.ORCHARD_RESTATED, "Thank you for all 3 answers."]),
        "港口距离仓库288公里。货车以每小时64公里的速度从仓库开往港口，在加油站停留25分钟，问全程需要多长时间？",
        "ตอนเช้าชาวสวนได้มะม่วง 84 ผล เขาเอาไปขายที่ตลาดโดยแบ่งใส่ตะกร้า 7 ใบให้เท่ากัน มีมะม่วงตะกร้าละกี่ผล",
    ],
)
def test_restatements_are_found_in_long_prompts_and_other_scripts(finder, text):
    assert finder.find([text]).select("verdict", "rule").rows() == [("contaminated", "words")]


def test_thresholds_move_a_restatement_into_the_doubtful_band():
    strict = LeakFinder(ex.items_of(ex.ITEMS), Decontaminate(restated_threshold=1))
    assert verdicts(strict, [ex.ORCHARD_RESTATED]) == ["doubtful"]


def test_an_instruction_that_all_items_share_is_no_leak():
    instruction = "Read the exercise twice, note what is known, and show each line of working in ink. " * 3
    finder = LeakFinder(ex.items_of([instruction + text for text in ex.ITEMS]))
    texts = [instruction + ex.CLEAN[1], instruction + ex.ORCHARD, ex.ORCHARD]
    assert verdicts(finder, texts) == [None, "contaminated", "contaminated"]


def test_options_may_be_shuffled_or_left_out():
    question, options = (
        "Which gland releases melatonin after dusk?",
        ["pineal", "thyroid", "adrenal", "thymus"],
    )
    finder = LeakFinder([ex.choice_item(question, options)])
    assert finder.copies([question, ex.choice_item(question, options[::-1]).turns[0]]).height == 2


@pytest.mark.parametrize("question", ["Which of the following is true?", "Which of these is a mammal?"])
def test_a_common_question_needs_its_options(question):
    item = ex.choice_item(question, ["otter", "heron", "newt", "perch"])
    other = ex.choice_item(question, ["gecko", "walrus", "puffin", "squid"])
    own, others = verdicts(LeakFinder([item]), [item.turns[0], other.turns[0]])
    assert own == "contaminated"
    assert others in (None, "doubtful")


def test_a_short_turn_of_a_benchmark_conversation_is_not_indexed():
    item = BenchmarkItem(benchmark="b", file="f", item=0, turns=["Hello there", ex.ORCHARD, ex.CODE, "Why?"])
    assert verdicts(LeakFinder([item]), ["Hello there", "Why?", ex.CODE]) == [None, None, "contaminated"]


def test_a_match_does_not_depend_on_the_other_texts(finder, monkeypatch):
    texts = [*ex.CLEAN, ex.ORCHARD_RESTATED, ex.ORCHARD_TWIN, ex.ORCHARD[:110], *ex.ITEMS]
    together = finder.find(texts)
    monkeypatch.setattr(finder_module, "BYTES_A_CHUNK", 1)
    assert finder.find(texts).equals(together)


@given(before=st.text(max_size=40), after=st.text(max_size=40))
def test_no_surrounding_text_hides_a_copy(finder, before, after):
    found = finder.find([before, f"{before}\n{ex.ORCHARD}\n{after}", after])
    assert found.filter(position=1)["verdict"].to_list() == ["contaminated"]


@given(st.lists(st.integers(0, 2**64 - 1)), st.lists(st.integers(0, 2**64 - 1)))
def test_the_key_table_finds_what_a_dict_would(stored, others):
    places = {key: place for place, key in enumerate(sorted(set(stored)))}
    found = KeyTable(np.array(stored, np.uint64)).find(np.array(stored + others, np.uint64))
    assert found.tolist() == [places.get(key, -1) for key in stored + others]


@pytest.mark.parametrize("items", [[], ["7"], ["the"], ["?!"]])
def test_degenerate_indexes_match_nothing(items):
    finder = LeakFinder(ex.items_of(items))
    assert finder.find(ex.CLEAN).is_empty()
    assert finder.copies(pl.Series([], dtype=pl.String)).is_empty()


def test_accuracy_on_public_data(public_data):
    trial = leak_trials.standard()
    finder = LeakFinder([item.record for item in trial.items])

    def flagged(cases):
        return verdicts(finder, [case.text for case in cases]).count("contaminated") / len(cases)

    assert flagged([case for case in trial.leaks if case.group == "rephrased GSM8K"]) >= 0.90
    assert flagged([case for case in trial.leaks if case.group == "rephrased MMLU"]) >= 0.55
    assert flagged(trial.clean) <= 0.005


@pytest.mark.parametrize(
    ("ours", "theirs", "counts"),
    [
        ("$\\dfrac{3}{4}$", "\\frac{3}{4}", True),
        ("1,250.00", "1250", True),
        ("18", "19", False),
        ("B", "b", False),
        ("0", "0", False),
        (None, "18", False),
    ],
)
def test_the_items_answer_raises_a_score_unless_many_problems_have_it(ours, theirs, counts):
    item = ex.items_of([ex.ORCHARD])[0].model_copy(update={"answer": theirs})
    finder = LeakFinder([item], Decontaminate(review_threshold=0.01))
    loose = "Marisol has 48 apricots a day, minus 15, and 11 fit on a tray. Trays after 6 days?"
    without, beside = finder.find([loose, loose], answers=[None, ours])["score"]
    assert (beside > without, beside >= without) == (counts, True)
