import pytest

from rubricmill.core.errors import InputError
from rubricmill.recipe.loading import load_recipe

LEAST = "name: café\nsources:\n  - path: a.jsonl\n"


def loaded(tmp_path, text, encoding="utf-8"):
    (tmp_path / "recipe.yaml").write_bytes(text.encode(encoding))
    return load_recipe(tmp_path / "recipe.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_read_with_or_without_its_mark(tmp_path, encoding):
    recipe = loaded(tmp_path, LEAST.replace("\n", "\r\n"), encoding)
    assert recipe.name == "café"
    assert recipe.path(recipe.sources[0].path) == tmp_path / "a.jsonl"


def test_another_encoding_is_told_how_to_be_saved(tmp_path):
    with pytest.raises(InputError, match=r"line 1: this is not UTF-8 text\. Save it as UTF-8"):
        loaded(tmp_path, LEAST, "cp1252")


def test_a_date_stays_text_and_an_empty_section_has_its_defaults(tmp_path):
    recipe = loaded(tmp_path, LEAST + "output: 2026-01-05\nrubrics:\n  # on_fail: mark\n")
    assert (recipe.output, recipe.rubrics.on_fail) == ("2026-01-05", "drop")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LEAST + "bugdet: {calls: 1}", "bugdet: unknown key. Did you mean `budget`?"),
        (LEAST + "rubrics: {trial: {case: 1}}", "rubrics.trial.case: unknown key. Did you mean `cases`?"),
        (LEAST + "    colums: {}", "sources[0].colums: unknown key. Did you mean `columns`?"),
        (LEAST + "seed: 1\nseed: 2", "line 5: `seed` is given twice"),
        (LEAST + "schedule: {timezone: Mars}", "`Mars` is no time zone"),
        ("name: x", "sources: this key is required."),
        ("name: x\n\tsources: []", "line 2"),
        (f"```yaml\n{LEAST}```", "line 1: remove the code fence"),
        (LEAST + "seed:\u00a01", "line 4: this line has a no-break space"),
        (LEAST + "benchmarks: [gsm8k, {name: gsm8k, path: b.csv}]", "two benchmarks are called `gsm8k`"),
        ("", "holds no keys"),
    ],
)
def test_a_wrong_recipe_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError) as raised:
        loaded(tmp_path, text)
    assert message in str(raised.value)


def test_a_key_written_into_the_recipe_is_not_echoed(tmp_path):
    with pytest.raises(InputError, match="api_key_env") as raised:
        loaded(
            tmp_path,
            LEAST + "models: {default: {base_url: 'http://localhost/v1', model: m, api_key: sk-secret}}",
        )
    assert "sk-secret" not in str(raised.value)
