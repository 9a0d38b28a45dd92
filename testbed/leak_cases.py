"""The benchmark items, planted leaks and clean rows that decontamination is measured on."""

import random
import re
import textwrap
from dataclasses import dataclass, replace

from rubricmill.core.hashing import unit_interval
from rubricmill.stages.shared.leaks import BenchmarkItem
from testbed import leak_edits as edits
from testbed.cases import cases as written_cases
from testbed.public_data import DATA, records

WRAPPERS = [
    "Solve the following problem step by step.\n\n{}\n\nPut your final answer in a box.",
    "hey, my teacher gave us this and I'm stuck: {} Can you walk me through it?",
    "You are a careful tutor. A student has written to you.\nStudent: {}\nTutor:",
    'Here is a task from my notes: "{}" Keep the reply short, and do not use tables.',
    "I have been revising all week for an exam that covers far more than I expected, and the textbook "
    "has been no help at all. My study group meets on Thursday, and I promised to bring worked answers."
    "\n\n{}\n\nOnce you have answered, suggest two similar exercises, and say which chapter to reread.",
]
INSTRUCTION = (
    "You are sitting a written examination. Read the exercise twice, note what is known and what is wanted, "
    "and only then begin. Show each line of working, name any theorem that you rely on, and check the "
    "outcome against common sense. Marks are lost for missing units, for rounding too early and for "
    "untidy notation."
)


@dataclass(frozen=True)
class Item:
    benchmark: str
    number: int
    question: str
    choices: tuple[str, ...] = ()
    answer: str | None = None
    code: str | None = None

    @property
    def text(self) -> str:
        options = "\n".join(f"{chr(65 + place)}. {choice}" for place, choice in enumerate(self.choices))
        return f"{self.question}\n\n{options}" if options else self.question

    @property
    def record(self) -> BenchmarkItem:
        return BenchmarkItem(
            benchmark=self.benchmark,
            file="",
            item=self.number,
            turns=[self.text],
            question=self.question if self.choices else None,
            choices=list(self.choices),
            answer=self.answer,
            code=self.code,
        )

    @property
    def held_out(self) -> bool:
        return unit_interval(self.benchmark, self.number) < 0.5


@dataclass(frozen=True)
class Case:
    group: str
    text: str
    item: Item | None = None
    """What it leaks, where that is known."""
    answer: str | None = None
    code: str | None = None
    """The solution and tests that its row has beside the text."""

    @property
    def held_out(self) -> bool:
        return self.item.held_out if self.item else unit_interval(self.text) < 0.5


def benchmarks() -> dict[str, list[Item]]:
    questions = {
        "gsm8k": [row["question"] for row in records("gsm8k/test.jsonl.gz")],
        "math500": [row["problem"] for row in records("math500/test.jsonl.gz")],
        "humaneval": [row["prompt"] for row in records("humaneval/HumanEval.jsonl.gz")],
        "mt_bench": [row["turns"][0] for row in records("mt_bench/question.jsonl.gz")],
    }
    found = {name: [Item(name, *pair) for pair in enumerate(texts)] for name, texts in questions.items()}
    found["humaneval"] = [
        replace(item, code=f"{row['canonical_solution']}\n{row['test']}")
        for item, row in zip(found["humaneval"], records("humaneval/HumanEval.jsonl.gz"), strict=True)
    ]
    for subject in ("abstract_algebra", "sociology"):
        rows = records(f"mmlu_subset/{subject}_test.csv.gz")
        found[subject] = [Item(subject, number, row[0], tuple(row[1:5])) for number, row in enumerate(rows)]
    return found


def clean_rows() -> list[Case]:
    tasks = records("self_instruct/seed_tasks.jsonl.gz")
    tasks += records("self_instruct/user_oriented_instructions.jsonl.gz")
    pairs = [row for path in sorted((DATA / "llmbar").glob("*.gz")) for row in records(path)]
    texts = {
        "gsm8k train": [row["question"] for row in records("gsm8k/train.jsonl.gz")],
        "math train": [row["problem"] for row in records("math_train/math.json.gz")],
        "svamp": [f"{row['Body']} {row['Question']}" for row in records("svamp/SVAMP.json.gz")],
        "instructions": _instructions(tasks)
        + [row["prompt"] for row in records("ifeval/input_data.jsonl.gz")]
        + [row["input"] for row in pairs],
    }
    return [Case(group, text) for group, rows in texts.items() for text in dict.fromkeys(rows)]


def reformatted(text: str, choice: random.Random) -> str:
    """Two changes of the kind that scrapers, editors and converters make."""
    changes = [
        str.upper,
        str.lower,
        lambda text: textwrap.fill(text, 40, break_long_words=False),
        lambda text: re.sub(r"([.,?:;()=+])", r" \1 ", text),
        lambda text: re.sub(r"[^\w\s]", "", text),
        lambda text: text.replace("'", "’").replace('"', "”").replace(" ", "\u00a0"),
        lambda text: re.sub(r"(\d+)", r"**\1**", text),
        lambda text: re.sub(r"\$([^$]+)\$", r"\\( \1 \\)", text).replace("\\frac", "\\dfrac"),
        lambda text: "<p>" + text.replace("\n", "<br>") + "</p>",
        lambda text: re.sub(r"(?m)^([A-D])\. ", r"(\1) ", text).replace("\n", " "),
    ]
    for change in choice.sample(changes, 2):
        text = change(text)
    return text


def renumbered(text: str, choice: random.Random) -> str:
    """Other values for about half of the numbers."""
    numbers = sorted(set(re.findall(r"\d+", text)))
    chosen = choice.sample(numbers, (len(numbers) + 1) // 2)
    swaps = {number: str(int(number) + choice.randint(11, 40)) for number in chosen}
    return re.sub(r"\d+", lambda found: swaps.get(found[0], found[0]), text)


def copies(items: dict[str, list[Item]]) -> list[Case]:
    choice = random.Random(0)
    cases = []
    for item in (item for rows in items.values() for item in rows):
        for text in dict.fromkeys([item.text, item.question]):
            cases += [
                Case("verbatim", text, item),
                Case("reformatted", reformatted(text, choice), item),
                Case("wrapped", choice.choice(WRAPPERS).format(text), item),
            ]
    return cases


def twins(items: dict[str, list[Item]]) -> list[Case]:
    choice = random.Random(0)
    cases = []
    unchanged = {"".join(item.text.split()) for item in items["gsm8k"]}
    for row in records("gsm_hard/gsmhardv2.jsonl.gz"):
        if "".join(row["input"].split()) not in unchanged:
            cases.append(Case("numbers swapped, GSM8K", row["input"]))
    for item in items["math500"]:
        if (text := renumbered(item.text, choice)) != item.text:
            cases.append(Case("numbers swapped, MATH", text, item))
    return cases


def rephrasings(items: dict[str, list[Item]]) -> list[Case]:
    files = [
        ("rephrased GSM8K", "gsm8k", "rephrase_gsm8k"),
        ("rephrased MMLU", "abstract_algebra", "abstract_algebra_test_rephrase_english_filtered_question"),
        ("rephrased MMLU", "sociology", "sociology_test_rephrase_english_filtered_question"),
        ("rephrased HumanEval", "humaneval", "humaneval_python"),
    ]
    cases = []
    for group, benchmark, name in files:
        for item, row in zip(items[benchmark], records(f"lmsys_rephrase/{name}.jsonl.gz"), strict=True):
            text = row["text"]
            if benchmark == "gsm8k":
                text = text.removeprefix("Question:").rsplit("Answer:", 1)[0]
            if text.strip():
                cases.append(Case(group, text.strip(), item))
    return cases


def written(name: str, items: list[Item]) -> list[Case]:
    """Model-written leaks. A `disguised` one has other letters, another story, or its formulas in words."""
    return [Case(row["group"], row["text"], items[row["item"]]) for row in written_cases(name)]


def math_train_items() -> list[Item]:
    rows = records("math_train/math.json.gz")
    return [Item("math train", n, row["problem"], answer=str(row["answer"])) for n, row in enumerate(rows)]


def leetcode_items() -> list[Item]:
    rows = records("code_problems/leetcode.json.gz")
    return [Item("leetcode", n, row["problem"].split("\n\n", 1)[-1]) for n, row in enumerate(rows)]


def prose_items() -> dict[str, list[Item]]:
    questions = [row["question"] for row in records("expertqa/rand_test.jsonl.gz")]
    tasks = _instructions(records("self_instruct/user_oriented_instructions.jsonl.gz"))
    texts = {"expertqa": questions, "self_instruct": tasks}
    return {name: [Item(name, *pair) for pair in enumerate(each)] for name, each in texts.items()}


def _instructions(tasks: list[dict]) -> list[str]:
    return [f"{row['instruction']}\n\n{row['instances'][0]['input']}".strip() for row in tasks]


def small_tasks() -> list[Case]:
    """Model-written exercises like HumanEval's, each as an item and in other words."""
    return [
        Case("reworded small tasks", row["again"], Item("small tasks", number, row["task"]))
        for number, row in enumerate(written_cases("small_tasks"))
    ]


def reworded_twins(items: dict[str, list[Item]]) -> list[Case]:
    """Other numbers and other words: model-written, and LMSYS's rephrasings renumbered by a script."""
    choice = random.Random(3)
    return written("gsm8k_twins", items["gsm8k"]) + [
        Case("rephrased and renumbered GSM8K", text, case.item)
        for case in rephrasings(items)[::3]
        if case.group == "rephrased GSM8K" and (text := renumbered(case.text, choice)) != case.text
    ]


def edited(items: dict[str, list[Item]]) -> list[Case]:
    """Leaks between a copy and a rephrasing, so that a fitted model meets those too."""
    choice = random.Random(4)
    cases = []
    for item in (item for name, rows in items.items() if name != "humaneval" for item in rows[::3]):
        cases.append(Case("lightly reworded", edits.reworded(item.text, choice), item))
    for item in items["gsm8k"][1::3]:
        text = edits.renamed(item.text, choice) if choice.random() < 0.6 else item.text
        text = edits.reworded(renumbered(renumbered(text, choice), choice), choice)
        cases.append(Case("renamed and renumbered GSM8K", text, item))
    for case in rephrasings(items)[1::8]:
        if case.group == "rephrased GSM8K":
            cases.append(Case("rephrased with an aside", edits.with_aside(case.text, choice), case.item))
    return cases


def code_rephrasings(items: dict[str, list[Item]]) -> list[Case]:
    """LMSYS's rephrasings of HumanEval hold a solution. A prompt more often has none, or no code at all."""
    whole = [case for case in rephrasings(items) if case.group == "rephrased HumanEval"]
    forms = {"without its solution": edits.without_solution, "as a request in prose": edits.as_request}
    whole_and_written = whole + written("humaneval_rephrased", items["humaneval"])
    return whole_and_written + [
        Case(f"rephrased HumanEval, {name}", form(case.text), case.item)
        for name, form in forms.items()
        for case in whole
    ]


def programming_rows() -> list[Case]:
    """LeetCode's problems, every second one with its solution in its text; and model-written small tasks."""
    cases = [Case("small functions", row["text"]) for row in written_cases("small_functions")]
    cases += [Case("small tasks", text) for case in small_tasks() for text in (case.text, case.item.text)]
    for number, row in enumerate(records("code_problems/leetcode.json.gz")):
        statement, solution = row["problem"].split("\n\n", 1)[-1], row["solutions"]
        if number % 2:
            said = statement.partition("Please complete the following")[0].strip()
            head, _, body = solution.partition(":\n        ")
            cases.append(Case("LeetCode", f'{head}:\n        """{said}"""\n        {body}'))
        else:
            cases.append(Case("LeetCode", row["problem"], code=f"{solution}\n{row['tests']['functional']}"))
    return cases


def dressed(cases: list[Case]) -> list[Case]:
    """Half of the rephrasings again, as a training set would have them: with options, or in other text."""
    choice = random.Random(1)
    wrappers = [
        *WRAPPERS,
        "Question: {}\nAnswer:\n#### 36",
        "Exercise 14 (5 points). {} Use at most 200 words.",
    ]
    again = []
    for case in cases[::2]:
        assert case.item is not None
        with_options = replace(case.item, question=case.text).text
        again.append(Case("rephrased and wrapped", choice.choice(wrappers).format(with_options), case.item))
    return again


def translations(items: dict[str, list[Item]]) -> list[Case]:
    return [
        Case(f"MGSM {language}", row[0], item)
        for language in ("de", "es", "ru", "zh")
        for item, row in zip(items["gsm8k"], records(f"mgsm/mgsm_{language}.tsv.gz"), strict=False)
    ]


def long_texts() -> list[str]:
    """Models' answers to IFEval prompts, as stand-ins for long prompts on many subjects."""
    rows = records("ifeval/verdicts/Qwen2.5-14B-Instruct-GPTQ-Int4.jsonl.gz")
    return list(dict.fromkeys(row["response"] for row in rows if len(row["response"]) > 600))


def templated(text: str) -> str:
    return f"{INSTRUCTION} {text} Think before you answer, and end with a line that begins with `Result:`."
