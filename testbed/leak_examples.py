"""Model-written benchmark items and prompts."""

from rubricmill.stages.shared.leaks import BenchmarkItem

ORCHARD = (
    "Marisol picks 48 apricots in her orchard each morning. She gives 15 of them to her neighbour and dries "
    "the rest on racks that hold 11 apricots each. How many racks does she fill in 6 mornings?"
)
ORCHARD_RESTATED = (
    "Every morning Marisol gathers 48 apricots from the orchard. Her neighbour receives 15, and the "
    "remainder go onto drying racks with room for 11 apricots apiece. After 6 mornings, what is the number "
    "of racks filled?"
)
ORCHARD_TWIN = ORCHARD.replace("48", "70")
CODE = (
    'def longest_plateau(heights: list[int]) -> int:\n    """Return the length of the longest run of equal '
    'neighbouring heights.\n    >>> longest_plateau([2, 2, 5, 5, 5])\n    3\n    """\n'
)
LATEX = (
    r"Let $f(x) = \frac{x^2 + 3}{\sqrt{x - 1}}$. Find the least value of $f\left(x\right)$ for real $x > 1$."
)
SHORT = r"Simplify $\sqrt{578}$."
CHINESE = (
    "一辆货车从仓库出发，以每小时64公里的速度驶向港口，"
    "途中在加油站停留了25分钟。港口距离仓库288公里，货车一共用了多少时间？"
)
JAPANESE = (
    "花屋の店主は毎朝バラを36本仕入れ、"
    "そのうち9本を花束にして残りを一本ずつ売ります。五日間で一本ずつ売るバラは何本ですか。"
)
THAI = "ชาวสวนเก็บมะม่วงได้ 84 ผลในตอนเช้า แล้วแบ่งใส่ตะกร้าเท่ากัน 7 ใบเพื่อนำไปขายที่ตลาด แต่ละตะกร้ามีมะม่วงกี่ผล"
ITEMS = [ORCHARD, CODE, LATEX, SHORT, CHINESE, JAPANESE, THAI]

CLEAN = [
    "Suggest a name for a bakery that sells only rye bread.",
    "Tobias has 48 marbles and loses 9 of them at school. How many are left?",
    "How should I prune an apricot tree in a small orchard?",
    "请写一首关于秋天港口的短诗，语气要温柔。",
    "ช่วยแนะนำสถานที่ท่องเที่ยวในเชียงใหม่สำหรับครอบครัวหน่อย",
    "",
    "?!",
]


def items_of(texts):
    return [BenchmarkItem(benchmark="b", file="f", item=n, turns=[text]) for n, text in enumerate(texts)]


def choice_item(question, choices):
    shown = question + "\n\n" + "\n".join(f"{'ABCD'[n]}. {choice}" for n, choice in enumerate(choices))
    return BenchmarkItem(benchmark="b", file="f", item=0, turns=[shown], question=question, choices=choices)
