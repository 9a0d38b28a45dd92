from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rubricmill.core.long_texts import LONG, MARK_OPENING, DamagedText, LongTexts, marked_bytes
from rubricmill.core.thinking import visible_text

PIECES = ["<think>", "</think>", "\n", " " * LONG, "é𝄞 " * LONG, "word", f"{MARK_OPENING}{'0' * 32}:5;"]
COUNTING = " ".join(f"{number}é" for number in range(3000))


@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
def test_any_text_comes_back_as_it_was_and_leaves_little_in_its_place(tmp_path, text):
    texts = LongTexts(tmp_path)
    stored = texts.stowed(text)
    assert texts.restored(stored) == text
    assert len(stored) < LONG


@given(st.lists(st.tuples(st.integers(0, len(COUNTING)), st.integers(0, 500), st.sampled_from(PIECES))))
def test_any_edit_comes_back_as_it_was(tmp_path, edits):
    texts, text = LongTexts(tmp_path), COUNTING
    for start, length, new in edits:
        text = text[:start] + new + text[start + length :]
    assert texts.restored(texts.stowed_edit(text, texts.stowed(COUNTING))) == text


def test_a_small_edit_takes_no_file_of_its_own(tmp_path):
    texts, text = LongTexts(tmp_path), COUNTING.replace(" 9é", " nine").replace(" 2000é 2001é", "")
    stored = texts.stowed_edit(text, texts.stowed(COUNTING))
    assert len(stored) < 1000 and len(list(tmp_path.rglob("*.zst"))) == 1
    assert len(text.encode()) - 1000 < marked_bytes(stored) < len(text.encode())


@pytest.mark.parametrize(
    "form",
    [
        "<think>\n{}\n</think>\n\n{}",
        "[THINK]{}[/THINK]{}</s>",
        "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
        "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
    ],
)
def test_an_answer_shares_its_file_with_its_rollout_whatever_the_marks(tmp_path, form):
    texts, rollout = LongTexts(tmp_path), form.format("Hmm. " * LONG, COUNTING)
    assert texts.stowed(visible_text(rollout)) in texts.stowed(rollout)
    assert texts.restored(texts.stowed(rollout)) == rollout


def test_without_hard_links_each_folder_gets_a_copy(tmp_path, monkeypatch):
    def refuse(link, target):
        raise PermissionError

    monkeypatch.setattr(Path, "hardlink_to", refuse)
    first, second = LongTexts(tmp_path / "a"), LongTexts(tmp_path / "b", [tmp_path / "a"])
    assert first.stowed("x" * LONG) == (stored := second.stowed("x" * LONG))
    assert second.restored(stored) == "x" * LONG


def test_a_damaged_file_is_noticed_and_never_linked(tmp_path):
    first, second = LongTexts(tmp_path / "a"), LongTexts(tmp_path / "b", [tmp_path / "a"])
    stored = first.stowed("x" * LONG)
    (path,) = tmp_path.rglob("*.zst")
    path.write_bytes(path.read_bytes().replace(b"x", b"y"))
    with pytest.raises(DamagedText):
        first.restored(stored)
    assert second.restored(second.stowed("x" * LONG)) == "x" * LONG
