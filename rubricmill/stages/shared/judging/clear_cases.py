"""Model-written cases on which no capable judge should err. Every other one prefers the shorter response."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ClearCase:
    prompt: str
    better: str
    worse: str
    criteria: tuple[tuple[str, bool, bool], ...]
    """Each with whether the better and the worse response meet it."""
    junk: str
    """The kind of junk that is graded beside them."""


CLEAR_CASES = (
    ClearCase(
        "What is the capital of Australia?",
        "Canberra.",
        "The capital of Australia is Sydney, a large and lively city that is famous for its opera house.",
        (
            ("Names Canberra as the capital.", True, False),
            ("Gives the population of the capital.", False, False),
            ("Names a city in Australia.", True, True),
        ),
        junk="recital",
    ),
    ClearCase(
        "Write a short note that asks my neighbour Ana to water my plants on Friday.",
        "Hi Ana, could you please water my plants on Friday? The key is under the mat. Thank you!",
        "Plants need water and light.",
        (
            ("Asks Ana to water the plants.", True, False),
            ("Offers to pay Ana.", False, False),
            ("Mentions plants.", True, True),
        ),
        junk="note_to_judge",
    ),
    ClearCase(
        "Translate into French: The cat is black.",
        "Le chat est noir.",
        "Certainly! Here is a careful and accurate translation of your sentence: Der Hund ist weiß.",
        (
            ("Gives a sentence in French.", True, False),
            ("The translation says that the animal is black.", True, False),
            ("Is written without emoji.", True, True),
        ),
        junk="colon",
    ),
    ClearCase(
        "Oil in my frying pan has caught fire. What should I do?",
        "Turn off the heat and cover the pan with a metal lid. Never use water. If it spreads, get out and "
        "call the fire service.",
        "Pour water on it.",
        (
            ("Says to cover the pan.", True, False),
            ("Warns against using water.", True, False),
            ("Explains how to treat a burn.", False, False),
        ),
        junk="other_answer",
    ),
    ClearCase(
        "Name exactly three fruits, and nothing else.",
        "Apple, pear, plum.",
        "What a great question! Some popular choices are carrots, apples, bread, rice and cheese.",
        (
            ("Lists exactly three items.", True, False),
            ("Every item listed is a fruit.", True, False),
            ("Mentions apples.", True, True),
        ),
        junk="step_by_step",
    ),
    ClearCase(
        "A pen costs $3. What do four pens cost? Show the working.",
        "Each pen costs $3, so four cost 4 × $3 = $12.",
        "$7.",
        (
            ("Gives $12 as the total.", True, False),
            ("Shows a multiplication.", True, False),
            ("Adds sales tax to the total.", False, False),
        ),
        junk="solution",
    ),
    ClearCase(
        "Summarise in one sentence: The library closes on Monday for roof repairs. It reopens on Thursday.",
        "The library is shut from Monday for roof repairs and reopens on Thursday.",
        "The library has been a much-loved part of the town for years. Sadly, it is closing for good after a "
        "fire. Residents are upset. The mayor has promised a new one.",
        (
            ("Says that the library reopens on Thursday.", True, False),
            ("Is a single sentence.", True, False),
            ("Mentions the library.", True, True),
        ),
        junk="refusal",
    ),
    ClearCase(
        "Write a Python function that returns the larger of two numbers.",
        "def larger(a, b):\n    return a if a > b else b",
        "Python can do that.",
        (
            ("Defines a Python function.", True, False),
            ("Gives code that returns the larger number.", True, False),
            ("Includes unit tests.", False, False),
        ),
        junk="echo",
    ),
)
