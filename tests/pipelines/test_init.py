import pytest

from pipelines.commands.init import init
from rubricmill.build import Build
from rubricmill.core.errors import InputError
from rubricmill.recipe.loading import load_recipe


def built(folder):
    build = Build(load_recipe(folder))
    build.run(until="raw_prompts")
    return build.context.table("raw_prompts").scan().collect()


@pytest.mark.parametrize(
    ("name", "content", "answers", "shown"),
    [
        ("it's #1: [a].csv", "Question;Answer\nWhat is [bold]two[/] and two?;4\n", ["4"], "[bold]two[/]"),
        ("bare.tsv", "What is two and two?\t4\nWhat is three and three?\t6\n", ["4", "6"], "guesses"),
        (
            "bare.csv",
            "What colour is the sky?,red,blue,B\nWhat is grass like?,green,pink,A\n",
            ["B", "A"],
            "B. blue",
        ),
        ("odd.jsonl", '{"n": 1, "Frage": "Wie viel ist das denn?"}\n', [None], "<- Frage"),
    ],
)
def test_init_shows_what_it_found_and_writes_a_recipe_that_works(
    tmp_path, monkeypatch, capsys, name, content, answers, shown
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text(content)
    init(tmp_path / "2024", type(tmp_path)(name))
    assert shown in capsys.readouterr().out
    rows = built(tmp_path / "2024")
    assert (rows["answer"].to_list(), rows["file"][0]) == (answers, f"../{name}")


def test_init_alone_works_and_overwrites_nothing(tmp_path):
    init(tmp_path)
    assert built(tmp_path).height == 4
    with pytest.raises(InputError, match="already there"):
        init(tmp_path)


def test_the_commented_settings_are_valid(tmp_path):
    init(tmp_path)
    lines = (tmp_path / "recipe.yaml").read_text().splitlines()
    settings = [
        line.replace("# ", "", 1) if line.strip()[:3] == line.strip()[:3].lower() else line for line in lines
    ]
    (tmp_path / "recipe.yaml").write_text("\n".join(settings))
    assert load_recipe(tmp_path).filters.max_tokens == 1024


def test_a_file_without_prompts_leaves_nothing_behind(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    with pytest.raises(InputError, match="`x`, `y`"):
        init(tmp_path / "new", tmp_path / "a.csv")
    assert not (tmp_path / "new").exists()


def test_an_encoding_is_asked_for_and_goes_into_the_recipe(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("Otázka,Odpověď\nKolik stojí pět řízků?,500\n", encoding="cp1250")
    with pytest.raises(InputError, match=r"a\.csv, line 1: .*--encoding"):
        init(tmp_path / "new", tmp_path / "a.csv")
    init(tmp_path / "new", tmp_path / "a.csv", "windows-1250")
    assert "pět řízků" in capsys.readouterr().out
    (source,) = load_recipe(tmp_path / "new").sources
    assert (source.encoding, source.columns.prompt) == ("cp1250", "Otázka")
