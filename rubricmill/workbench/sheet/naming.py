"""Naming the edits file in a recipe that has none, with every other character of the recipe left as it is."""

import json
import shutil
from pathlib import Path

import yaml

from rubricmill.core.errors import InputError
from rubricmill.core.files import replacing


def usual_edits_file(recipe_file: Path) -> str:
    """One that `rubricmill sheet` has written under the usual name, or else a new one."""
    stem = "edits" if recipe_file.stem == "recipe" else f"{recipe_file.stem}-edits"
    return f"{stem}.xlsx" if recipe_file.with_name(f"{stem}.xlsx").exists() else f"{stem}.csv"


def name_edits_file(recipe_file: Path, name: str) -> None:
    try:
        text = recipe_file.read_bytes().decode()
        amended, wanted = _with_edits(text, name), yaml.safe_load(text)
        wanted["rubrics"] = (wanted.get("rubrics") or {}) | {"edits": name}
        if yaml.safe_load(amended) != wanted:
            raise ValueError
        with replacing(recipe_file.resolve()) as temporary:
            temporary.write_bytes(amended.encode())
            shutil.copymode(recipe_file, temporary)
    except (OSError, ValueError, yaml.YAMLError):
        raise InputError(
            f"No build uses {name} yet, since {recipe_file.name} could not be changed. "
            f"Add `edits: {name}` under `rubrics` in it."
        ) from None


def _with_edits(text: str, name: str) -> str:
    top, newline = yaml.compose(text), "\r\n" if "\r\n" in text else "\n"
    assert isinstance(top, yaml.MappingNode)
    entry = f"edits: {name if yaml.safe_load(name) == name and ',' not in name else json.dumps(name)}"
    indent = " " * top.value[0][0].start_mark.column
    key, rubrics = _entry(top, "rubrics")
    if rubrics is None and top.flow_style:
        return _inserted(text, top.start_mark.index + 1, f"rubrics: {{{entry}}}, ")
    if rubrics is None:
        ending = "" if text.endswith("\n") else newline
        return f"{text}{ending}{indent}rubrics:{newline}{indent}  {entry}{newline}"
    if not isinstance(rubrics, yaml.MappingNode):
        value = f"{{{entry}}}" if rubrics.value or top.flow_style else f"{newline}{indent}  {entry}"
        return text[: rubrics.start_mark.index] + value + text[rubrics.end_mark.index :]
    key, unset = _entry(rubrics, "edits")
    if key and unset:
        return text[: key.start_mark.index] + entry + text[unset.end_mark.index :]
    if rubrics.flow_style:
        return _inserted(text, rubrics.start_mark.index + 1, entry + ", " * bool(rubrics.value))
    first = rubrics.value[0][0].start_mark
    return _inserted(text, first.index, f"{entry}{newline}{' ' * first.column}")


def _entry(mapping: yaml.MappingNode, name: str) -> tuple[yaml.Node, yaml.Node] | tuple[None, None]:
    return next(((key, value) for key, value in mapping.value if key.value == name), (None, None))


def _inserted(text: str, place: int, more: str) -> str:
    return text[:place] + more + text[place:]
