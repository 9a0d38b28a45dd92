"""Answers as chat models write them, against answers as datasets hold them."""

import pytest

from rubricmill import answers

RIGHT = [
    ("18", "### Answer:\nAfter 3 days, she has **18** eggs."),
    ("18", "So she makes $18 in 3 days."),
    ("18", "The answer is 18.\n\nThis answer is based on the 9 eggs."),
    ("18", "\\boxed{18}\nIf tax were included, the answer would be 20."),
    ("18", "\\boxed{18}\nA common wrong answer is 9."),
    ("18", r"The final answer is: <answer>\boxed{18}</answer>"),
    ("18", "<answer>\nShe makes $18 a day.\n</answer>"),
    ("18", "Final answer:\n> $\\boxed{18}$"),
    ("18", r"x => \boxed{18}"),
    ("18", "<b>18</b>"),
    ("18", '{"final_answer": 18, "confidence": 0.9}'),
    ("18", "**Answer:**\n- **18** apples"),
    *(
        ("18", rf"\boxed{{18{unit}}}")
        for unit in (" N", "kg", " €", r"^\circ\text{C}", r"\,\Omega", r"^{\text{th}}", r"\text{ times}")
    ),
    ("5 km", r"\boxed{5000 \text{ m}}"),
    ("5 km", r"\boxed{5}"),
    ("5 hours", "The answer is $5$."),
    ("3 hours", "Answer: 3 more hours"),
    ("60 mph", "Answer: 60 miles per hour"),
    ("5 N", r"\boxed{5}"),
    ("30000", r"\boxed{3万}"),
    ("3.5", r"\boxed{3{,}5}"),
    ("1234.5", "Die Antwort ist 1.234,5"),
    ("100000", r"\boxed{1,00,000}"),
    ("-5", "Answer: negative 5"),
    ("1.5", "Answer: 1½"),
    ("21", "Answer: twenty-one"),
    ("3.0000000000000004", r"\boxed{3}"),
    ("1e-05", r"\boxed{10^{-5}}"),
    ("6.02e23", "Answer: 6.02 × 10²³"),
    ("0", r"\boxed{\sqrt{12} - 2\sqrt{3}}"),
    (r"\frac{1}{2^{99}}", r"\boxed{2^{-99}}"),
    ("The answer is 5.", r"\boxed{5}"),
    ("1914-1918", "Answer: 1914–1918"),
    ("July 4, 1776", "Answer: 4th of July 1776"),
    ("B", 'The answer is "B".'),
    ("B", "Answer: B. Vitamin C."),
    ("B", "Answer: B\n\nIf the answer is A then we get a contradiction."),
    ("B", "答案：（B）"),
    ("B", "答案是B选项"),
    ("B", "La respuesta correcta es B."),
    ("A, C", r"\boxed{AC}"),
    ("(B) Paris", r"\boxed{B}"),
    ("(B) Paris", "Answer: Paris"),
    ("Paris", "Answer: The capital of France is Paris."),
    ("Paris", "Answer: Paris 🇫🇷<|im_end|>"),
    ("Paris", "Answer: Paris\nThanks!"),
    ("5", "Answer: 5\nExplanation\nIt is so."),
    ("18", r"\boxed{18 \, \mu\text{m}}"),
    ("<p>", "Answer: <p>"),
    ("Roe v. Wade", "Answer: Roe v. Wade"),
    ("red, blue", "Answer: red and blue"),
    ("infinity", r"\boxed{\infty}"),
    ("No", "Answer: No, it is not true."),
    ("Yes", r"\boxed{\text{Yes, it is prime}}"),
]

WRONG = [
    ("3", "Answer: After 3 days she has 18 eggs."),
    ("3", "So she makes $18 in 3 days."),
    ("9", "The answer is 18.\n\nThis answer is based on the 9 eggs."),
    ("20", "\\boxed{18}\nIf tax were included, the answer would be 20."),
    ("18", "Answer: > 18"),
    ("18", r"x > \boxed{18}"),
    ("18", r"\boxed{\text{It is not 18}}"),
    ("18", r"\boxed{\text{It is 18 or 19}}"),
    ("17", "Answer: 17 apples, 18 apples"),
    ("2", "Answer: 2 hours 30 minutes"),
    ("5 km", r"\boxed{5 \text{ m}}"),
    ("5 hours", "Answer: 5 minutes"),
    ("30°C", "Answer: 30°F"),
    ("44 BC", "Answer: 44 AD"),
    ("10% increase", "Answer: 10% decrease"),
    ("5", "Answer: negative 5"),
    ("1", "Answer: 1½"),
    ("125", "Ответ: 0,125"),
    (r"1.6 \times 10^{-19}", r"\boxed{3.2 \times 10^{-19}}"),
    (r"\frac{1}{2^{99}}", r"\boxed{\frac{1}{2^{98}}}"),
    ("1914-1918", "Answer: 1939-1943"),
    ("12 Angry Men", "Answer: 12 Monkeys"),
    ("4 July", "Answer: 4 June"),
    ("0101", r"\boxed{101}"),
    ("0x1F", r"\boxed{0}"),
    ("101_2", r"\boxed{101_3}"),
    ("6", r"\boxed{5} oder \boxed{6}"),
    ("5", "La réponse est 5 ou 6"),
    ("A", r"\boxed{AC}"),
    ("(B) Paris", r"\boxed{C}"),
    ("C", "Answer: C++"),
    ("B", "答案是B、C"),
    ("A", "Answer: A. B."),
    ("2", r"\boxed{2 \mu g}"),
    ("France", "Answer: Paris in France"),
    ("O-", "Answer: O"),
    ("Paris", "Answer: Paris; Lyon; Nice"),
    ("Paris", "Answer:\n- Paris\n- Lyon"),
    ("Star Wars", "Answer: Star Wars: The Last Jedi"),
    (None, "Answer: None"),
    ("4", None),
]


@pytest.mark.parametrize(("answer", "response"), RIGHT)
def test_right(answer, response):
    assert answers.matches(response, answer)


@pytest.mark.parametrize(("answer", "response"), WRONG)
def test_wrong(answer, response):
    assert not answers.matches(response, answer)
