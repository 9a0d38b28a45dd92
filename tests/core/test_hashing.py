from rubricmill.core.hashing import conversation_id

TURNS = [("user", "Write an email that asks my landlord to mend the heating.")]


def test_a_plain_conversation_keeps_its_released_id():
    assert conversation_id(TURNS) == conversation_id(TURNS, [], []) == "266e127e09f04669f154"


def test_tools_and_parents_each_make_another_prompt():
    variants = [(), (["a"],), (["b"],), ([], ["a"]), (["a"], ["a"])]
    assert len({conversation_id(TURNS, *variant) for variant in variants}) == len(variants)
    assert conversation_id(TURNS, ["a", "b"]) == conversation_id(TURNS, ["b", "a"])
