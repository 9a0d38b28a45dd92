import io

import pytest

from rubricmill.core.decoding import decoded_lines, is_text
from rubricmill.core.errors import InputError
from rubricmill.core.templates import Templates

LINES = ["Kolik?\n", "Pět řízků.\n"]
TEXT = "".join(LINES)


@pytest.mark.parametrize("saved_as", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_the_mark_decides_and_is_no_part_of_the_text(saved_as):
    stream = io.BytesIO(f"\ufeff{TEXT}".encode(saved_as))
    assert list(decoded_lines(stream, "a.txt", "cp1251")) == LINES


def test_the_line_is_counted_though_lines_come_in_pieces():
    with pytest.raises(InputError, match=r"a\.txt, line 2: this is not UTF-8"):
        list(decoded_lines(io.BytesIO(TEXT.encode("cp1250")), "a.txt", longest=2))


def test_a_file_cut_inside_a_character_keeps_its_other_lines():
    first, cut = decoded_lines(io.BytesIO(TEXT.encode()[:-3]), "a.txt", "utf-8")
    assert first == LINES[0] and not is_text(cut)


def test_a_template_is_decoded_like_any_other_file(tmp_path):
    path = tmp_path / "judge.jinja"
    path.write_text(TEXT, encoding="utf-16", newline="\r\n")
    assert Templates({"judge": path}).source("judge") == TEXT
    path.write_text(TEXT, encoding="cp1250")
    with pytest.raises(InputError, match=r"line 2: .* Save it as UTF-8"):
        Templates({"judge": path})
