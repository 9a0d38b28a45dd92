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
from rubricmill.recipe.sources import Location
from rubricmill.stages.shared.sources import read_file
from rubricmill.stages.shared.sources.formats import json_records
from rubricmill.stages.shared.sources.local import LocalFile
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
    "windows.csv": table().replace("\n", "\r\n"),
    "old-mac.csv": table().replace("\n", "\r"),
    "excel-unicode.txt": table(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "big-endian.csv": ("\ufeff" + table()).encode("utf-16-be"),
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
    "joined.jsonl": LINES.replace("}\n", "}", 1),
    "commas.jsonl": LINES.replace("}\n", "},\n"),
    "lines-16.jsonl.zst": zstd(LINES.encode("utf-16")),
    "array-lines.jsonl": json.dumps(RECORDS).replace("}, {", "},\n{"),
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


CZECH = "prompt,answer\nHow many?,1\nKolik je pět řízků?,5\n"


@pytest.mark.parametrize(
    ("name", "encoding", "line"),
    [("a.csv", "cp1250", 3), ("a.csv", "iso8859_2", 3), ("a.csv", "utf-16-le", 1), ("a.txt", "utf-16-be", 1)],
)
def test_another_encoding_is_never_guessed(tmp_path, name, encoding, line):
    with pytest.raises(InputError, match=f"{name}, line {line}: .*`encoding`"):
        pairs(tmp_path / name, CZECH.encode(encoding))
    assert pairs(tmp_path / name, encoding=encoding, format="csv")[1] == ("Kolik je pět řízků?", "5")


@pytest.mark.parametrize("saved_as", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_outranks_the_setting(tmp_path, saved_as):
    assert pairs(tmp_path / "a.csv", table().encode(saved_as), encoding="cp1252") == ROWS


def test_utf_16_without_its_mark_needs_its_byte_order(tmp_path):
    with pytest.raises(InputError, match="utf-16-le or utf-16-be"):
        pairs(tmp_path / "a.csv", table().encode("utf-16-be"), encoding="utf-16")


@pytest.fixture(params=["whole", "streamed"])
def either_size(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(json_records, "MOST_CHARACTERS_HELD", 5)


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", b'{"prompt": "Q?"}\n{"prompt": "\xff\xfe"}\n{"prompt": "Q?"}\n'),
        ("a.json", b'[{"prompt": "Q?"}, {"prompt": "\xff"}, {"prompt": "Q?"}]'),
        ("a.csv", b'prompt,n\nQ?,1\n"One\n\xff",2\nQ?,3\n'),
        ("wide.csv", "prompt,n\nQ?,1\n\ud83d,2\nQ?,3\n".encode("utf-16", "surrogatepass")),
        ("a.txt", b"Q?\n\xff\nQ?\n"),
    ],
)
def test_bad_bytes_stop_the_build_or_with_an_encoding_cost_their_row(tmp_path, name, content):
    with pytest.raises(InputError, match=r"line \d: this is not UTF"):
        pairs(tmp_path / name, content)
    assert pairs(tmp_path / name, encoding="utf-8") == [("Q?", None), "unreadable", ("Q?", None)]


@pytest.mark.parametrize("form", ["{}\n{}\n", "[{}, {}]"])
@pytest.mark.parametrize("number", ["1.10", "18", "2.50e3", "-0", "1234567890" * 3, "true", "NaN"])
def test_json_numbers_keep_their_written_text(tmp_path, form, number):
    record = f'{{"prompt": "Q?", "answer": {number}}}'
    answer = None if number == "NaN" else number
    assert pairs(tmp_path / "a.json", form.format(record, record)) == [("Q?", answer)] * 2


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("form", ["[%s]", '{"tags": ["a"], "set": {"rows": [%s]}}'])
def test_a_streamed_list_gives_what_a_whole_one_does(tmp_path, form):
    numbers = ["1.10", "0.00000010", "-7", "9" * 5000]
    texts = [r"\ud83d\ude00", r"\\ud83d", "x" * 1_600_000 + r"\ud83d\ude00" * 20_000]
    items = [f'{{"a": [{{"b": {number}}}]}}' for number in numbers] + [f'{{"a": "{text}"}}' for text in texts]
    (tmp_path / "a.json").write_text(form % ",".join(items))
    assert list(read_file(tmp_path / "a.json")) == [
        *({"a": [{"b": number}]} for number in numbers),
        *({"a": json.loads(f'"{text}"')} for text in texts),
    ]


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize("half", [r"\ud83d b", r"\uD83D\u0041", r"\\\ude00"])
def test_half_a_surrogate_pair_in_a_list_costs_its_row(tmp_path, half):
    first, broken, last = outcomes(tmp_path / "a.json", f'["Q?", "{half}", "Q?"]')
    assert (first.source_row, last.source_row) == (0, 2)
    assert broken.detail.startswith("record 2: it holds a lone surrogate")


def test_objects_one_after_the_other_are_streamed_too(tmp_path, monkeypatch):
    monkeypatch.setattr(json_records, "MOST_CHARACTERS_HELD", 100)
    assert pairs(tmp_path / "a.json", SAVED["objects.jsonl"]) == ROWS
    with pytest.raises(InputError, match="Save it as JSON Lines"):
        pairs(tmp_path / "a.json", SAVED["pandas.json"])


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
    "more.jsonl": (GOOD + '{"prompt": "Q?"} "and more"\n' + GOOD, 1, 2),
    "number.jsonl": (GOOD + "42\n" + GOOD, 1, 2),
    "deep.jsonl": (GOOD + '{"prompt": "Q?", "a": ' + "[" * 300 + "]" * 300 + "}\n" + GOOD, 1, 2),
    "deeper.jsonl": (GOOD + "[" * 100_000 + "\n" + GOOD, 1, 2),
    "comma.csv": ("prompt,n\nQ?,1\nOne, two,2\nQ?,3\n", 1, 3),
    "short.csv": ("prompt,n\nQ?,1\nQ?,2\nWhat is", 2, 4),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_damage_costs_one_row_and_names_its_line(tmp_path, name):
    content, row, line = DAMAGED[name]
    expected = [("Q?", None)] * 2
    expected.insert(row, "unreadable")
    assert pairs(tmp_path / name, content) == expected
    assert outcomes(tmp_path / name)[row].detail.startswith(f"line {line}: ")


BROKEN = {
    "quote.json": (PRETTY.replace('"Q?"', '"Q?', 1), 4),
    "cut.json": (PRETTY[:-30], 21),
    "one-line.json": ('[{"prompt": "Q?"}, {"prompt": oops}, {"prompt": "Q?"}]', 1),
    "cut-wrapper.json": ('{"rows": [{"prompt": "Q?"}, {"prompt": "Q?"}, {"pro', 1),
    "quote.csv": ('prompt,n\n"Open,1\nQ?,2\n"Q?",3\n', 2),
    "only-quote.csv": ('prompt,n\n"Open,1\nQ?,2\nQ?,3', 2),
    "cut.csv": ('prompt,n\nQ?,1\nQ?,2\n"One\ntwo, three', 4),
    "cut.tsv": ('prompt\tn\nQ?\t1\n"One\ntwo', 3),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_list_or_quote_stops_and_names_its_line(tmp_path, name):
    content, line = BROKEN[name]
    with pytest.raises(InputError, match=f"{name}, line {line}[,:]"):
        pairs(tmp_path / name, content)


@pytest.mark.parametrize(
    ("end", "message"),
    [('{"prompt": NaN}]', "lines 200 to 252: .*NaN"), ('{"pro', "lines 200 to 252: .*EOF")],
)
def test_a_broken_streamed_list_stops_and_names_the_lines_around_it(tmp_path, monkeypatch, end, message):
    monkeypatch.setattr(json_records, "MOST_CHARACTERS_HELD", 5)
    with pytest.raises(InputError, match=message):
        pairs(tmp_path / "a.json", "[\n" + '{"prompt": "Q?"},\n' * 250 + end)


def notes_on(path):
    file = LocalFile(path.name, Location(path=path.name), path)
    list(file.records())
    return file.notes


@pytest.mark.parametrize("rows", ['"Open,1\nQ?,2\nIs it 5",3\n', 'One\ntwo",1\n'])
def test_a_lost_quote_that_still_parses_is_pointed_out(tmp_path, rows):
    (tmp_path / "a.csv").write_text('prompt,n\n"One, two\nthree",0\n' + rows)
    (note,) = notes_on(tmp_path / "a.csv")
    assert note.endswith("check line 4")


def test_decimal_commas_are_pointed_out_in_any_table(tmp_path):
    (tmp_path / "a.csv").write_text("prompt;answer\nQ?;1,5\n")
    book = openpyxl.Workbook()
    for row in (["prompt", "answer"], ["Q?", "1,5"]):
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    for name in ("a.csv", "a.xlsx"):
        assert pairs(tmp_path / name) == [("Q?", "1,5")]
        assert "`1,5`" in notes_on(tmp_path / name)[0]


@pytest.mark.parametrize("compress", [gzip.compress, zstd])
def test_a_cut_compressed_file_stops(tmp_path, compress):
    packed = compress("".join(f"Question {number**3} {'x' * 100}?\n" for number in range(4000)).encode())
    with pytest.raises(InputError, match=r"Cannot read a\.txt\.gz: .* export it again"):
        pairs(tmp_path / "a.txt.gz", packed[: len(packed) * 3 // 4])


@pytest.mark.usefixtures("either_size")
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


@pytest.mark.usefixtures("either_size")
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


def test_a_file_without_settings_is_told_how_to_be_saved(tmp_path):
    (tmp_path / "a.csv").write_bytes(table().encode("cp1252"))
    with pytest.raises(InputError, match=r"line 3: .*CSV UTF-8"):
        list(read_file(tmp_path / "a.csv"))


def test_plain_records_lose_none_silently(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"weight": 2.50}\n{oops\n')
    records = read_file(tmp_path / "a.jsonl")
    assert next(records) == {"weight": "2.50"}
    with pytest.raises(InputError, match="line 2"):
        next(records)
