"""One boundary case a line: what is a copy, and what is another prompt."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rubricmill.stages.deduplicate.comparison import differences

SHOP = "Natalia sold clips to 48 of her friends in April. How many clips did Natalia sell in all?"
LOOP = "What does this print?\n```python\nfor i in range(3):\n    total += i\n    print(total)\n```"
DUCKS = "珍妮特的鸭子每天下 16 颗蛋。她每天早上早餐时吃 3 颗，剩下的拿去农贸市场卖。她每天赚多少钱？"
THAI = "โรเจอร์มีลูกเทนนิส 5 ลูก เขาซื้อเพิ่มอีก 2 กระป๋อง ตอนนี้เขามีลูกเทนนิสกี่ลูก"
JAPANESE = "ロジャーはテニスボールを5個持っています。さらに2缶購入しました。現在何個持っていますか？"
TRIP = "Pack bread, cheese and apples. Walk north, past the mill. Where should we rest?"
STUB = 'def count_words(text):\n    """Return the number of words in the given text."""\n'


def compared(one, other):
    return differences([("user", one)], [("user", other)])


def changed(text, old, new):
    assert old in text
    return text, text.replace(old, new, 1)


@pytest.mark.parametrize(
    ("texts", "change"),
    [
        ((SHOP, SHOP.upper()), "case"),
        ((SHOP, SHOP.lower()), "case"),
        ((SHOP, SHOP.title()), "case"),
        (("What is 2 + 2?", "what is 2 + 2?"), "case"),
        (("What is 2 + 2?", "WHAT IS 2 + 2?"), "case"),
        (("Find $AB$ if $AC = 3$.", "find $ab$ if $ac = 3$."), "case"),
        ((STUB, STUB.lower()), "case"),
        (("Find $x$.", "FIND $X$."), "case"),
        (("Please name a prime.", "please name a prime."), "case"),
        (("Wie groß ist die Straße?", "WIE GROSS IST DIE STRASSE?"), "case"),
        ((SHOP, SHOP.replace(" ", " \t ")), "spacing"),
        (changed(SHOP, ". ", ".\n\n"), "spacing"),
        (("What is 2 + 2?", "What is 2+2 ?"), "spacing"),
        ((LOOP, LOOP.replace("    ", "\t")), "spacing"),
        ((DUCKS, DUCKS.replace(" ", "")), "spacing"),
        (("It’s “fine”, isn’t it？", "It's \"fine\", isn't it?"), "spacing or typography"),
        (("Simplify $\\frac{2}{4}$.", "Simplify \\(\\dfrac{2}{4}\\)."), "spacing or typography"),
        ((SHOP, SHOP.rstrip("?")), "punctuation"),
        (changed(SHOP, "friends", "friends,"), "punctuation"),
        ((TRIP, TRIP.replace(",", "").replace(".", "").replace("?", "")), "punctuation"),
        (changed(SHOP, "Natalia", "Natlia"), "typo (natalia / natlia)"),
        (changed(SHOP, "friends", "freinds"), "typo (friends / freinds)"),
        (changed(SHOP, "friends", "frends"), "typo (friends / frends)"),
        (changed(SHOP, "friends", "frienxs"), "typo (friends / frienxs)"),
        (changed(SHOP, "clips", "clps"), "typo (clips / clps)"),
        (changed(SHOP, "many", "mmany"), "typo (many / mmany)"),
        (changed(SHOP, "Natalia", "Ntaalia"), "typo (natalia / ntaalia)"),
        (changed("What is the capital of France?", "the", "teh"), "typo (the / teh)"),
        (changed(STUB, "number", "nubmer"), "typo (number / nubmer)"),
        ((SHOP, f"Hi! {SHOP}"), "greeting"),
        ((SHOP, f"hey {SHOP} thx"), "greeting"),
        ((SHOP, f"Hello Claude, could you help me with this one?\n\n{SHOP}"), "greeting"),
        ((SHOP, f"Hey there - quick question: {SHOP} Thanks a lot! 🙏"), "greeting"),
        ((f"Hi, {SHOP}", f"Good evening. {SHOP}\n\nMany thanks,"), "greeting"),
        ((SHOP, f"Problem: {SHOP}\nAnswer:"), "greeting"),
        (("Write a haiku.", "Please write a haiku."), "greeting"),
        (("What is 2 + 2?", "Hello! What is 2 + 2? Thank you."), "greeting"),
        ((DUCKS, f"你好，请问{DUCKS}谢谢！"), "greeting"),
        ((JAPANESE, f"こんにちは。{JAPANESE}よろしくお願いします。"), "greeting"),
        ((THAI, f"สวัสดีครับ {THAI} ขอบคุณครับ"), "greeting"),
    ],
)
def test_copies_are_recognised_in_either_order_and_say_how_they_differ(texts, change):
    assert compared(*texts).changes[0].startswith(change)
    assert compared(*reversed(texts))


@pytest.mark.parametrize(
    "texts",
    [
        changed(SHOP, "48", "49"),
        changed(SHOP, "48", "4 8"),
        changed(SHOP, "48", "4.8"),
        changed(SHOP, "48", "-48"),
        changed(SHOP, "did Natalia", "did Natalia not"),
        changed(SHOP, "clips", "chips"),
        changed(SHOP, "sold", "told"),
        (SHOP, f"{SHOP} Answer in French."),
        (SHOP, f"Please be brief. {SHOP}"),
        (SHOP, f"{SHOP} A quick answer, please."),
        (SHOP, f"Hi, I am six years old. {SHOP}"),
        (SHOP, f"Thanks to a sale, {SHOP}"),
        changed("Write a short story about a cat.", "cat", "car"),
        changed("Write a short story about a house.", "house", "louse"),
        changed("Does the price increase when demand falls?", "increase", "decrease"),
        changed("Summarise the trial for a child.", "trial", "trail"),
        changed("Explain what a casual relationship is.", "casual", "causal"),
        changed("What is the capital of Iran?", "Iran", "Iraq"),
        changed("What is the boiling point of ethanol?", "ethanol", "ethanal"),
        changed("What is the boiling point of propane?", "propane", "propyne"),
        changed("What is the boiling point of methane?", "methane", "ethane"),
        changed("Describe a social animal in one paragraph.", "social", "asocial"),
        changed("Describe a typical day at the office.", "a typical", "atypical"),
        changed("What does a microscope show?", "micro", "macro"),
        changed("Who was King Louis XIII?", "XIII", "XII"),
        changed("Find the derivative of sin x.", "sin", "sinh"),
        changed("Evaluate $\\int f \\, dA$ over the disc.", "int", "iint"),
        changed("Find all $k$ such that $k<0$ and $k^2 = 4$.", "<", ">"),
        changed("Find the area of $ABCD$ in the square shown.", "ABCD", "ABDC"),
        changed("Given x = 1 and X = 2 in the system above, what is the value of x?", "of x", "of X"),
        changed(
            "Transcribe the strand acgtacggt to RNA, and then name each of the codons.", "acgta", "agcta"
        ),
        ("What is 5!", "What is 5?"),
        changed("Let a be 1 and A be 2. A plus three makes what?", "A plus", "a plus"),
        changed("What does this do in bash?\nx=1", "x=1", "x = 1"),
        changed("Is anything off in this sentence? I will receive the parcel.", "receive", "recieve"),
        changed("Classify the sentiment. The soup was cold.", "cold.", "cold. Thanks a lot!"),
        ("Simplify x² + x", "Simplify x2 + x"),
        ("What is the charge of CO?", "What is the charge of Co?"),
        ("Convert 5 mW to watts.", "Convert 5 MW to watts."),
        ("Write about Turkey.", "Write about turkey."),
        changed(LOOP, "    print", "print"),
        changed(LOOP, "print(total)", "print(Total)"),
        changed(LOOP, "print(total)", "print(totla)"),
        changed(STUB, "count_words", "conut_words"),
        changed(STUB, "count_words", "Count_words"),
        changed("def f(x):\n    if x:\n        x += 1\n        return x", "        return", "    return"),
        changed('What is len("a b")?', "a b", "a  b"),
        changed("What does `rm -rf /tmp/old` do?", "/tmp", "/ tmp"),
        changed('Is "Level" a palindrome?', "Level", "level"),
        ("Give the determinant:\n1 2 3\n4 5 6", "Give the determinant:\n1 2\n3 4\n5 6"),
        changed("Fix the spelling: I will receive the parcel tomorrow.", "receive", "recieve"),
        changed("How many r's are in strawberry?", "strawberry", "strawbery"),
        changed("Is the punctuation right? Let us eat, Grandma.", "eat,", "eat"),
        ("Hello!", "Thanks!"),
        (f"Dear John, {SHOP} Reply as him.", f"Dear Peter, {SHOP} Reply as him."),
        changed("Compute $\\begin{pmatrix} 1 & 2 \\end{pmatrix}$.", "pmatrix", "vmatrix"),
        ("你好用英语怎么说？", "谢谢用英语怎么说？"),
        ("Hola means what in English?", "Gracias means what in English?"),
        ("Bonjour! Which language is that?", "Hallo! Which language is that?"),
        (f"{SHOP} Then give a synonym.\n\nproblem", f"{SHOP} Then give a synonym.\n\nquestion"),
        (f"{SHOP} Use the words: cat, dog", f"{SHOP} Use the words: cat, dog, hope"),
        (f"{SHOP} Then reply to my note.\n\nThanks a lot!", f"{SHOP} Then reply to my note.\n\nSo sorry."),
        ("Hope: write an acrostic.", "Advice: write an acrostic."),
        (f"{SHOP} Store it in totalSold please.", f"{SHOP} Store it in totalsold please."),
        ("Simplify α! for small α", "Simplify α for small α"),
        ("Hello", "Hello, how are you?"),
        ("Translate into French: Hello", "Translate into French: Thank you"),
        ("Translate: Good night, Anna.", "Translate: Good night, Anna. Thank you."),
        ("How should I reply to: Hello", "How should I reply to: Thanks"),
        ("Please do not use rhymes in a poem.", "Please use rhymes in a poem."),
        changed(DUCKS, "鸭", "鸡"),
        changed(DUCKS, "吃", "不吃"),
        changed("农场里有十二头奶牛，每头每天吃三捆草，一共吃多少捆？", "十二", "二十"),
        changed("请写一段大约两百字的短文，向小学生介绍牛奶的来历。", "牛奶", "奶牛"),
        changed(THAI, "ซื้อ", "ขาย"),
        changed(JAPANESE, "購入", "売却"),
        changed("Explain how a trie stores its keys.", "trie", "tire"),
        changed("Write a poem about the united ribbons.", "united", "untied"),
        changed("Write a story about my best friend.", "friend", "fiend"),
        changed("List three uses of sodium bromide.", "bromide", "bromite"),
        changed("Draw the structure of cytosine.", "cytosine", "cytisine"),
        changed("Write a short history of venom.", "venom", "venmo"),
        changed("Write a birthday card for Emily.", "Emily", "Emilly"),
        changed("Philip was king of which country?", "Philip", "Philipp"),
        changed("Write a letter to Martin Scott.", "Martin", "Marzin"),
        changed("Donne une recette simple avec du poisson pour ce soir.", "poisson", "poison"),
        changed("My little brother shouted let's eat, grandma and everyone laughed. Why?", "eat,", "eat"),
        changed("Sort these by aisle: chocolate, milk and eggs, orange, juice and tea.", "late,", "late"),
        changed("Find the mean of 4 -2 7 and 9.", "4 -2", "4-2"),
        changed("What does the regex a+ b match?", "a+ b", "a+b"),
        changed("Berechne die Summe von 1,5 und 2.", "1,5", "1, 5"),
        changed("What does this do?\nrm -rf ./build", "./", ". /"),
        changed("Count the items:\napple pie\ncream", " pie\n", "\npie "),
        changed("Let A be a matrix and a be a scalar. A is invertible. What follows?", ". A", ". a"),
        ("Mg is which element?", "mg is which element?"),
        ("Define CO", "Define Co"),
        changed("What does i++ + j give in C?", "i++ + j", "i + ++j"),
        ("RAM means what?", "ram means what?"),
        ("How many capital letters are in Hello World?", "how many capital letters are in hello world?"),
        changed("What happens?\nimport random\nprint(random.random())", "random", "radnom"),
        changed("Convert to upper case: hello wonderful world", "wonderful", "wonderfull"),
        ("Kitty is from which country?", "Hello Kitty is from which country?"),
    ],
)
def test_a_difference_that_may_carry_meaning_makes_another_prompt(texts):
    assert compared(*texts) is None
    assert compared(*reversed(texts)) is None


PIECES = [
    *[
        "Hi",
        "hi",
        "thanks",
        "please",
        "¡",
        "你好",
        "市",
        "场",
        "กา",
        "İ",
        "ß",
        "the",
        "teh",
        "x",
        "X",
        "house",
    ],
    *[
        " ",
        " ",
        "  ",
        "\n",
        "\n  ",
        ",",
        ".",
        "?",
        "!",
        ":",
        '"',
        "`",
        "$",
        "\\",
        "(",
        ")",
        "-",
        "\u200b",
        "🙂",
    ],
]
scraps = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)


@settings(max_examples=300)
@given(scraps, scraps, scraps, scraps, st.sampled_from(["1", "2", "12", "1.2", "1 2", "1<2", "1>2"]))
def test_whatever_stands_around_them_other_figures_make_another_prompt(start, end, one, other, figures):
    compared(start + one + end, start + other + end)
    assert compared(f"{start} 21 {end}", f"{one} {figures} {other}") is None
    assert compared(f"{start} 21 {end}", f"{start} {figures} {end}") is None


def test_an_article_that_opens_the_prompt_may_lose_its_capital():
    shelf = "A shelf holds 7 jars. Mina puts 5 more jars on it. How many jars are on the shelf?"
    assert differences([("user", shelf)], [("user", f"a{shelf[1:]}")]).changes == ["case"]


def test_every_turn_and_role_counts():
    talk = [
        ("system", "Be brief."),
        ("user", "Name a bird."),
        ("assistant", "A wren."),
        ("user", "And a fish?"),
    ]
    assert differences(talk, [*talk[:1], ("user", "Hi! Name a bird."), *talk[2:]]).changes == ["greeting"]
    assert differences(talk, [("system", "Be wordy."), *talk[1:]]) is None
    assert differences(talk, [("user", "Be brief."), *talk[1:]]) is None
    assert differences(talk, talk[1:]) is None
