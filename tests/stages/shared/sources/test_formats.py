import csv
import datetime
import gzip
import io
import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rubricmill.core.errors import InputError
from rubricmill.core.values import MAX_RECORD_CHARACTERS
from rubricmill.stages.shared.sources import read_file
from testbed.sources import outcomes, pairs

ROWS = [
    ("What is Bond's number, in full?", "007"),
    ('Café "crème"; what does it cost in €?', "1.10"),
    ("First line\nsecond line", "NA"),
    ("Name the empty value.", "null"),
    ("When was it?", "2024-01-05"),
]
RECORDS = [{"question": question, "answer": answer} for question, answer in ROWS]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def table(header=("question", "answer"), rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows([header, *rows] if header else rows)
    return text.getvalue()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


SAVED = {
    "plain.csv": table(),
    "tabs.tsv": table(delimiter="\t"),
    "semicolons.CSV": table(delimiter=";"),
    "mark.csv": table().encode("utf-8-sig"),
    "windows.csv": table().replace("\n", "\r\n").encode("cp1252"),
    "old-mac.csv": table().replace("\n", "\r"),
    "excel-unicode.txt": table(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "no-mark.csv": table().encode("utf-16-be"),
    "wide.csv": table().encode("utf-32"),
    "title.csv": "Questions\nExported, by a tool\n\n" + table(),
    "declared.csv": "sep=;\n" + table(delimiter=";"),
    "padded-header.csv": table((" Question ", "ANSWER ")),
    "empty-rows.csv": table(rows=[ROWS[0], ("", ""), (), *ROWS[1:], ("", "")]),
    "joined.csv": table(rows=ROWS[:2]) + table(rows=ROWS[2:]),
    "lines.jsonl": LINES,
    "lines.json": LINES,
    "spaced.jsonl": "\ufeff" + LINES.replace("\n", " \r\n\r\n"),
    "lines-16.jsonl": LINES.encode("utf-16"),
    "lines-1252.jsonl": LINES.encode("cp1252"),
    "array.json": json.dumps(RECORDS),
    "array.jsonl": json.dumps(RECORDS, indent=2),
    "objects.jsonl": "".join(json.dumps(record, indent=1) for record in RECORDS),
    "fenced.json": f"```json\n{json.dumps({'version': 1, 'tags': ['a'], 'data': RECORDS}, indent=1)}\n```\n",
    "by-id.json": json.dumps({f"q{index}": record for index, record in enumerate(RECORDS)}),
    "pandas.json": json.dumps({key: dict(enumerate(row[key] for row in RECORDS)) for key in RECORDS[0]}),
    "lines.jsonl.gz": gzip.compress(LINES.encode()),
    "table.csv.zst": zstd(table().encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_gives_the_same_rows_however_it_was_saved(tmp_path, name):
    assert pairs(tmp_path / name, SAVED[name]) == ROWS
    assert [row.source_row for row in outcomes(tmp_path / name)] == [0, 1, 2, 3, 4]


def test_parquet_and_both_kinds_of_arrow(tmp_path):
    data = pa.Table.from_pylist(RECORDS)
    pq.write_table(
        data.set_column(0, "question", data["question"].dictionary_encode()), tmp_path / "a.parquet"
    )
    for name, opener in (("file.arrow", pa.ipc.new_file), ("stream.arrow", pa.ipc.new_stream)):
        with opener(tmp_path / name, data.schema) as writer:
            writer.write_table(data)
    for name in ("a.parquet", "file.arrow", "stream.arrow"):
        assert pairs(tmp_path / name) == ROWS
    with pytest.raises(InputError, match="no whole Parquet"):
        pairs(tmp_path / "cut.parquet", (tmp_path / "a.parquet").read_bytes()[:-20])


def test_a_small_float_is_not_widened(tmp_path):
    pq.write_table(
        pa.table({"prompt": ["Q?"], "answer": pa.array([1.1], pa.float32())}), tmp_path / "a.parquet"
    )
    assert pairs(tmp_path / "a.parquet") == [("Q?", "1.1")]


def test_json_numbers_keep_their_written_text(tmp_path):
    written = ["1.10", "18", "2.50e3", "123456789012345678901234567890", "true"]
    lines = "".join(f'{{"prompt": "Q?", "answer": {number}}}\n' for number in written)
    assert pairs(tmp_path / "a.jsonl", lines) == [("Q?", number) for number in written]


def test_a_workbook_is_read_as_its_sheet_shows_it(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["These are my notes"])
    sheet = book.create_sheet("data")
    for row in (["Quiz"], [], [None, "Question", "Answer"]):
        sheet.append(row)
    cells = [
        (7, "000"),
        (1.1, "0.00"),
        (0.125, "0.0"),
        (0.5, "0%"),
        (0.1 + 0.2, "General"),
        (18.0, "General"),
    ]
    for value, shape in [*cells, (datetime.date(2024, 1, 5), "d/m/yy"), ("#DIV/0!", "@"), ("=1+1", "0")]:
        sheet.append([None, "Q?", value])
        sheet.cell(sheet.max_row, 3).number_format = shape
    book.save(tmp_path / "a.xlsx")
    shown = ["007", "1.10", "0.125", "50%", "0.3", "18", "2024-01-05"]
    assert pairs(tmp_path / "a.xlsx") == [*(("Q?", text) for text in shown), "unreadable", "unreadable"]

    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="Set `sheet`"):
        pairs(tmp_path / "a.xlsx")
    assert pairs(tmp_path / "a.xlsx", sheet="data")[0] == ("Q?", "007")


def test_text_has_a_prompt_a_line(tmp_path):
    assert pairs(tmp_path / "a.txt", "One, two?\r\n\r\n  a\u2028b\n") == [
        ("One, two?", None),
        ("  a\u2028b", None),
    ]


def test_one_column_keeps_its_commas(tmp_path):
    found = pairs(tmp_path / "a.csv", 'prompt\nOne, two; three\n"Four, five"\nSix,\n')
    assert [prompt for prompt, _ in found] == ["One, two; three", "Four, five", "Six,"]


@pytest.mark.parametrize("content", ["alpha,1\nbeta,2\nquestion,3\n", "Which is it?,text\nb?,input\nc?,3\n"])
def test_a_cell_that_reads_like_a_column_name_is_no_header(tmp_path, content):
    assert len(pairs(tmp_path / "a.csv", content, columns={"prompt": 0, "answer": 1})) == 3


def test_quotes_in_unquoted_tsv_are_text(tmp_path):
    found = pairs(tmp_path / "a.tsv", 'prompt\tanswer\n"Hi" she said\t1\n"Open\t2\nLast\t3\n')
    assert found == [('"Hi" she said', "1"), ('"Open', "2"), ("Last", "3")]


GOOD = '{"prompt": "Q?"}\n'
PRETTY = json.dumps([{"prompt": "Q?", "meta": {"n": [1]}}] * 3, indent=2)
DAMAGED = {
    "broken.jsonl": (GOOD + '{"prompt": "Q\n' + GOOD, 1, 2),
    "first.jsonl": ('{"prompt": \n' + GOOD * 2, 0, 1),
    "cut.jsonl": (GOOD * 2 + '{"prompt": "Wh', 2, 3),
    "surrogate.jsonl": (GOOD + '\n{"prompt": "\\ud83d"}\n' + GOOD, 1, 3),
    "bytes.jsonl": (GOOD.encode() + b'{"prompt": "\xff\xfe"}\n' + GOOD.encode(), 1, 2),
    "number.jsonl": (GOOD + "42\n" + GOOD, 1, 2),
    "deep.jsonl": (GOOD + '{"prompt": "Q?", "a": ' + "[" * 300 + "]" * 300 + "}\n" + GOOD, 1, 2),
    "deeper.jsonl": (GOOD + "[" * 100_000 + "\n" + GOOD, 1, 2),
    "broken.json": (PRETTY.replace('"Q?"', '"Q?', 1), 0, 2),
    "cut.json": (PRETTY[:-30], 2, 18),
    "one-line.json": ('[{"prompt": "Q?"}, {"prompt": oops}, {"prompt": "Q?"}]', 1, 1),
    "cut-wrapper.json": ('{"rows": [{"prompt": "Q?"}, {"prompt": "Q?"}, {"pro', 2, 1),
    "quote.csv": ('prompt,n\n"Open,1\nQ?,2\n"Q?",3\n', 0, 2),
    "only-quote.csv": ('prompt,n\n"Open,1\nQ?,2\nQ?,3', 0, 2),
    "comma.csv": ("prompt,n\nQ?,1\nOne, two,2\nQ?,3\n", 1, 3),
    "cut.csv": ('prompt,n\nQ?,1\nQ?,2\n"One\ntwo, three', 2, 4),
    "short.csv": ("prompt,n\nQ?,1\nQ?,2\nWhat is", 2, 4),
    "surrogate.csv": ("prompt,n\nQ?,1\n\ud83d,2\nQ?,3\n".encode("utf-16", "surrogatepass"), 1, 3),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_damage_costs_one_row_and_names_its_line(tmp_path, name):
    content, row, line = DAMAGED[name]
    expected = [("Q?", None)] * 2
    expected.insert(row, "unreadable")
    assert pairs(tmp_path / name, content) == expected
    assert outcomes(tmp_path / name)[row].detail.startswith(f"line {line}: ")


@pytest.mark.parametrize("compress", [gzip.compress, zstd])
def test_a_cut_compressed_file_keeps_what_came_before(tmp_path, compress):
    packed = compress("".join(f"Question {number**3} {'x' * 100}?\n" for number in range(4000)).encode())
    *whole, last = pairs(tmp_path / "a.txt.gz", packed[: len(packed) * 3 // 4])
    assert len(whole) > 1000 and whole[-1][0].endswith("?")
    assert last == "unreadable"


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("a.jsonl", GOOD + '{"prompt": "%s"}\n' + GOOD),
        ("a.json", '[{"prompt": "Q?"}, {"prompt": "%s"}, {"prompt": "Q?"}]'),
        ("a.csv", "prompt,n\nQ?,1\n%s,2\nQ?,3\n"),
    ],
)
def test_a_record_past_the_size_limit_is_refused(tmp_path, name, form):
    content = form % ("x" * (MAX_RECORD_CHARACTERS + 3_000_000))
    assert pairs(tmp_path / name, content) == [("Q?", None), "too_long", ("Q?", None)]


def test_a_json_array_larger_than_the_buffer_loses_nothing(tmp_path):
    records = [{"prompt": f"{number} " + "é" * 3000} for number in range(1000)]
    found = pairs(tmp_path / "a.json", json.dumps(records, indent=1))
    assert [prompt for prompt, _ in found] == [record["prompt"] for record in records]


RUSSIAN = "prompt,answer\nСколько будет два и два?,4\nКакого цвета небо?,синее\n".encode("cp1251")
GERMAN = "Frage,Antwort\nWie viel ist 2 + 2?,4\nWie viel ist 3 + 3?,6\n"


@pytest.mark.parametrize(
    ("name", "content", "given", "message", "mend"),
    [
        ("a.csv", RUSSIAN, {}, "`encoding`", {"encoding": "cp1251"}),
        ("a.csv", GERMAN, {}, "`Frage`, `Antwort`", {"columns": {"prompt": "Frage"}}),
        ("a.csv", GERMAN, {"columns": {"prompt": 0}}, "`header: true`", {"header": True}),
        ("a.csv", GERMAN, {"columns": {"prompt": "Frag"}}, "mean `Frage`", {"columns": {"prompt": "frage"}}),
        ("a.json", json.dumps({"train": RECORDS[:2], "test": RECORDS}), {}, "`key`", {"key": "train"}),
        ("a.dat", GOOD * 2, {}, "`format`", {"format": "jsonl"}),
        ("a.csv", "a;b|c\nd;e|f\n", {"columns": {"prompt": 0}}, "`delimiter`", {"delimiter": "|"}),
    ],
)
def test_doubt_stops_and_names_the_setting_that_settles_it(tmp_path, name, content, given, message, mend):
    with pytest.raises(InputError, match=message):
        pairs(tmp_path / name, content, **given)
    assert [type(row) for row in pairs(tmp_path / name, **given | mend)] == [tuple, tuple]


def test_a_mostly_unreadable_file_stops_and_lists_its_columns(tmp_path):
    with pytest.raises(InputError, match=r"2 of 3 records.*line 2.*`prompt`"):
        pairs(tmp_path / "a.jsonl", GOOD + "oops\n" * 2)


def test_a_row_of_totals_is_no_prompt(tmp_path):
    assert pairs(tmp_path / "a.csv", table(rows=[*ROWS, ("Total", "8.1")])) == [*ROWS, "empty"]


def test_plain_records_lose_none_silently(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"weight": 2.50}\n{oops\n')
    records = read_file(tmp_path / "a.jsonl")
    assert next(records) == {"weight": "2.50"}
    with pytest.raises(InputError, match="line 2"):
        next(records)
