import openpyxl
import pytest
import yaml
from openpyxl.comments import Comment

from rubricmill.core.errors import InputError
from rubricmill.core.records import Criterion
from rubricmill.stages.rubrics.inputs.edits import COLUMNS, read_edits, read_rows, rows_of
from rubricmill.workbench.sheet import spreadsheet, write_spreadsheet
from rubricmill.workbench.sheet.edits_file import Conflict, EditsFile
from rubricmill.workbench.sheet.naming import name_edits_file

FIRST, SECOND, THIRD = ("12345678901234567e89", "b" * 20, "c" * 20)
RELEASED_COLUMNS = [name for name in COLUMNS if name not in ("failed", "dropped", "why_dropped")]


def rubric(key, *texts, decision="approve"):
    first, *others = rows_of(key, "A prompt", [Criterion(text=text) for text in texts])
    return [first | {"decision": decision}, *others]


def texts_in(path):
    return {key: [each.text for each in edit.criteria] for key, edit in read_edits(path).items()}


@pytest.fixture(params=["edits.csv", "edits.xlsx"])
def path(request, tmp_path):
    rows = [*rubric(FIRST, "Is right.", "Is short."), *rubric(SECOND, "=Is kind.")]
    columns = [*RELEASED_COLUMNS, "Owner"]
    write_spreadsheet(
        tmp_path / request.param, [row | {"Owner": f"-{n}"} for n, row in enumerate(rows)], columns
    )
    return tmp_path / request.param


def opened(path):
    return EditsFile(path, path.with_name("lock"))


def test_a_save_changes_one_rubric_and_keeps_the_users_own_columns(path):
    edits, rows = opened(path), rubric(FIRST, "=1+1", "Is short.", "Is right.")
    rows[1]["criterion"] = "Is brief."
    revision = edits.save(FIRST, rows, edits.contents().revision(FIRST))
    edits.save(THIRD, rubric(THIRD, "Is new."), edits.contents().revision(THIRD))
    assert texts_in(path) == {
        FIRST: ["Is right.", "Is brief.", "=1+1"],
        SECOND: ["=Is kind."],
        THIRD: ["Is new."],
    }
    assert [row["Owner"] for row in read_rows(path)] == ["-0", "-1", "", "-2", ""]
    assert opened(path).contents().revision(FIRST) == revision

    edits.save(FIRST, rubric(FIRST, "Is right.", decision=""), revision)
    assert set(texts_in(path)) == set(opened(path).contents().decisions) == {SECOND, THIRD}


def test_a_file_whose_rows_were_all_deleted_takes_new_ones(path):
    write_spreadsheet(path, [])
    opened(path).save(THIRD, rubric(THIRD, "Is new."), opened(path).contents().revision(THIRD))
    assert texts_in(path) == {THIRD: ["Is new."]}


def test_two_writers_lose_nothing(path):
    one, other = opened(path), opened(path)
    bases = {key: one.contents().revision(key) for key in (FIRST, SECOND)}
    other.save(FIRST, rubric(FIRST, "Theirs."), bases[FIRST])
    one.save(SECOND, rubric(SECOND, "Mine."), bases[SECOND])
    with pytest.raises(Conflict):
        one.save(FIRST, rubric(FIRST, "Mine."), bases[FIRST])
    # A save whose answer was lost is sent again.
    one.save(SECOND, rubric(SECOND, "Mine."), bases[SECOND])
    assert texts_in(path) == {FIRST: ["Theirs."], SECOND: ["Mine."]}


def test_a_save_that_dies_halfway_leaves_the_file_as_it_was(path, monkeypatch):
    edits, before = opened(path), path.read_bytes()
    base = edits.contents().revision(FIRST)
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(spreadsheet, "storable", lambda cell: 1 / 0 if cell == "Dies." else cell)
        edits.save(FIRST, rubric(FIRST, "Lives.", "Dies."), base)
    assert (path.read_bytes(), edits.contents().revision(FIRST)) == (before, base)


@pytest.mark.parametrize("mark", ["~${}", ".~lock.{}#"])
def test_a_file_that_a_spreadsheet_program_has_open_is_not_written(path, mark):
    path.with_name(mark.format(path.name)).touch()
    with pytest.raises(InputError, match="open in a spreadsheet program"):
        opened(path).save(THIRD, rubric(THIRD, "Is new."), opened(path).contents().revision(THIRD))


def test_a_workbook_keeps_its_other_sheets_and_comments(tmp_path):
    write_spreadsheet(path := tmp_path / "e.xlsx", [*rubric(FIRST, "Is right."), *rubric(SECOND, "Is kind.")])
    book = openpyxl.load_workbook(path)
    book.active["D3"].comment = Comment("Ask the clinic.", "")
    book.create_sheet("plans")["A1"] = "Do the rest on Monday."
    book.save(path)
    opened(path).save(FIRST, rubric(FIRST, "Is right.", "Is new."), opened(path).contents().revision(FIRST))
    book = openpyxl.load_workbook(path)
    assert (book["rubrics"]["D4"].comment.text, book["plans"]["A1"].value) == (
        "Ask the clinic.",
        "Do the rest on Monday.",
    )


@pytest.mark.parametrize(
    "text",
    [
        "name: a  # mine",
        "\ufeffname: a  # mine\r\nrubrics:\r\n    effort: quick\r\n",
        "rubrics:\n  # mine\n  effort: quick\nname: a\n",
        "rubrics: {effort: quick}  # mine\n",
        "rubrics: {}  # mine\n",
        "rubrics:  # mine\n  # effort: quick\nname: a\n",
        "rubrics: null  # mine\n",
        "rubrics:\n  edits:  # mine\n  effort: quick\n",
        '{"name": "# mine"}',
    ],
)
def test_the_edits_are_named_in_a_recipe_however_it_is_written(tmp_path, text):
    (recipe := tmp_path / "recipe.yaml").write_bytes(text.encode())
    name_edits_file(recipe, "edits.csv")
    amended, before = recipe.read_bytes().decode(), yaml.safe_load(text)
    assert yaml.safe_load(amended) == before | {
        "rubrics": (before.get("rubrics") or {}) | {"edits": "edits.csv"}
    }
    assert ("# mine" in amended, "\r" not in text or amended.count("\r\n") == amended.count("\n")) == (
        True,
        True,
    )


def test_a_recipe_that_cannot_be_amended_safely_is_left_alone(tmp_path):
    text = "sources: [{path: a, rubrics: &shared {guidance: x}}]\nrubrics: *shared\n"
    (recipe := tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(InputError, match="could not be changed"):
        name_edits_file(recipe, "edits.csv")
    assert recipe.read_text() == text
