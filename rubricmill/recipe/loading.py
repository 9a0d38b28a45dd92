"""Reading a recipe file, with errors that say what to change."""

import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rubricmill.core.decoding import read_text
from rubricmill.core.errors import InputError
from rubricmill.recipe import Recipe

_PASTE_MARKS = {
    r"^```": "remove the code fence",
    r"^[ -]*(\w+:)?\u00a0": "this line has a no-break space where YAML needs a plain one; type it again",
}


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice: YAML would quietly keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"`{key.value}` is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# A date is text in a recipe: a name, a folder, a revision.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def read_yaml(path: Path) -> Any:
    try:
        text = read_text(path)
        _refuse_paste_marks(text, path)
        return yaml.load(text, _Loader)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{path}{line}: {error.problem}. Indent with spaces, and quote values that hold `:`, `*` or `#`."
        ) from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path} is not YAML text. Name a recipe; `rubricmill init` writes one.") from None


def _refuse_paste_marks(text: str, path: Path) -> None:
    """What copying from a web page brings along. YAML's own errors for these point elsewhere."""
    for pattern, mend in _PASTE_MARKS.items():
        if found := re.search(pattern, text, re.MULTILINE):
            raise InputError(f"{path}, line {text.count(chr(10), 0, found.start()) + 1}: {mend}.")


def recipe_file_at(path: str | Path) -> Path:
    """A folder stands for the recipe in it."""
    path = Path(path).expanduser()
    return path / "recipe.yaml" if path.is_dir() else path


def load_recipe(path: str | Path) -> Recipe:
    path = recipe_file_at(path)
    return recipe_of(read_yaml(path), path.parent, str(path))


def recipe_of(values: Any, folder: Path, label: str = "The recipe") -> Recipe:
    if not isinstance(values, dict):
        raise InputError(
            f"{label} holds no keys. A recipe needs `name` and `sources`; `rubricmill init` writes one."
        )
    # A section whose lines are all commented out reads as null.
    given = {
        key: value for key, value in values.items() if value is not None or key not in Recipe.model_fields
    }
    try:
        return Recipe.model_validate(given).located_in(folder)
    except ValidationError as error:
        raise InputError(f"{label} cannot be used:\n{explain_errors(Recipe, error)}") from None


def explain_errors(model: type[BaseModel], error: ValidationError) -> str:
    """A line for each problem. Values are never echoed, since one may be a secret in the wrong place."""
    return "\n".join(dict.fromkeys(f"  {_explain(model, problem)}" for problem in error.errors()))


def _explain(model: type[BaseModel], problem: ErrorDetails) -> str:
    # pydantic names the branches of a union, such as `list[str]`, among the keys.
    steps = [step for step in problem["loc"] if isinstance(step, int) or "[" not in step]
    where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    if problem["type"] == "extra_forbidden":
        nearest = difflib.get_close_matches(str(steps[-1]), _keys_at(model, steps[:-1]), n=1, cutoff=0)
        return f"{where}: unknown key." + (f" Did you mean `{nearest[0]}`?" if nearest else "")
    if problem["type"] == "missing":
        return f"{where}: this key is required."
    if problem["type"] == "model_type":
        return f"{where}: write this as keys and values."
    if problem["type"] == "string_type":
        return f"{where}: this must be text; put it in quotes."
    return f"{where or 'recipe'}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."


def _keys_at(model: type[BaseModel], steps: list[int | str]) -> list[str]:
    models = [model]
    for step in steps:
        fields = [inner.model_fields[step] for inner in models if step in inner.model_fields]
        models = [inner for field in fields for inner in _models_in(field.annotation)] or models
    return [field.alias or name for inner in models for name, field in inner.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
