"""Prompts that share an instruction, a stem or a run of numbers with an item, and nothing else."""

import pytest

from rubricmill.stages.shared.leaks import LeakFinder
from testbed import leak_examples as ex
from testbed.builds import build_of, write_rows
from testbed.cases import cases

TRUTH_TABLE = cases("template_benchmark")[0]["question"].partition("\n")[0]
CONIC = (
    "Decide whether the graph of the equation below is a parabola, a circle, an ellipse, a hyperbola, a "
    "single point, a pair of lines or empty, and name the kind in one word.\n"
)
TRANSLATE = "Choose the most faithful rendering of this sentence in the notation of predicate logic. "


def dropped(items, texts):
    found = LeakFinder(ex.items_of(items)).find(texts)
    leaked = set(found.filter(found["verdict"] != "doubtful")["position"])
    return [position in leaked for position in range(len(texts))]


@pytest.mark.parametrize("semantic", [False, pytest.param(True, marks=pytest.mark.integration)])
def test_a_template_is_no_leak_and_its_items_still_are(tmp_path, semantic):
    items, prompts = cases("template_benchmark"), cases("template_prompts")
    write_rows(tmp_path / "items.jsonl", items)
    copies = [*items[:4], items[-1]]
    settings = {"benchmarks": [{"path": "items.jsonl"}], "decontaminate": {"semantic": semantic}}
    ledger = build_of(tmp_path, prompts + copies, **settings).run("clean_prompts").ledger()
    assert ledger.sort("source_row")["reason"].to_list() == [None] * 4 + ["contaminated"] * 5


@pytest.mark.parametrize(
    ("formulas", "is_leak"),
    [
        ("P ⊃ ~Q and ~P ∨ Q", True),
        ("A ⊃ ~B and ~A ∨ B", True),
        ("P → ¬Q and ¬P ∨ Q", True),
        ("~P ∨ Q and P ⊃ ~Q", True),
        ("P ≡ ~Q and ~P · Q", False),
        ("(M ⊃ ~N) · R and ~M ∨ N", False),
    ],
)
def test_other_connectives_make_another_question_even_beside_one_item(formulas, is_leak):
    assert dropped([f"{TRUTH_TABLE}\nP ⊃ ~Q and ~P ∨ Q"], [f"{TRUTH_TABLE}\n{formulas}"]) == [is_leak]


def test_a_tilde_that_is_a_space_in_latex_is_no_negation():
    question = (
        r"What is the mean of the two smallest positive solutions of the congruence $14u \equiv 46 \pmod{100}"
    )
    assert dropped([question + "~?$"], [question + "$?"]) == [True]


def test_another_formula_is_no_twin_but_other_numbers_are():
    texts = [CONIC + "$5x^2 - 8y^2 + 3x = 40$", CONIC + r"$\sqrt{x + 7} = |y - 6| < \log 11$"]
    assert dropped([CONIC + "$4x^2 - 9y^2 + 2x = 36$"], texts) == [True, False]


def test_numbers_among_the_options_make_no_copy_of_another_formula():
    stem = "List every root that the polynomial below has in the finite field that is named after it. "
    item = stem + "x^2 + 1 in Z_2\n\nA. 0\nB. 1\nC. 0,1\nD. 2"
    assert dropped([item], [stem + "x^3 + 2x + 2 in Z_7\n\nA. 1\nB. 2\nC. 2,3\nD. 6", item]) == [False, True]


def test_a_copy_whose_digits_run_together_has_no_other_formula():
    item = CONIC + "$4x^2 - 9y^2 + 2(x + 3)^2 - 17 = 36$"
    assert dropped([item], [CONIC + "4x29y22x321736"]) == [True]


def test_one_shared_sentence_is_no_restatement():
    item = TRANSLATE + "Gulls never follow empty trawlers."
    texts = [
        TRANSLATE + "Marta owns every violin here.",
        TRANSLATE + "Empty trawlers are never followed by gulls.",
    ]
    assert dropped([item], texts) == [False, True]


def test_a_restatement_is_found_inside_the_frame_that_the_items_share():
    framed = [
        f"{CONIC}{TRANSLATE}{text}"
        for text in (ex.ORCHARD, ex.LATEX, ex.CODE, ex.ORCHARD_RESTATED, ex.CLEAN[1])
    ]
    assert dropped(framed[:3], [*framed[3:], ex.ORCHARD_RESTATED]) == [True, False, True]


def test_a_copy_that_lacks_its_last_sentence_and_has_another_is_still_a_leak():
    story = (
        "A lighthouse keeper climbs the spiral stairs each evening, trims the wick, polishes the great lens "
        "until it shines, winds the clockwork that turns the lamp and writes the weather into a big ledger. "
    )
    assert dropped(
        [story + "Describe his mood briefly."], [story + "Put your reply inside square brackets."]
    ) == [True]


def test_a_count_does_not_run_on_into_the_next_text():
    finder = LeakFinder(ex.items_of(["Marisol sorts apricots into crates that are numbered 3, 4"]))
    text = "Apricots are sorted by Marisol into numbered crates: 3, 4"
    assert finder.find([text, "5, 6, 7"]).equals(finder.find([text]))
