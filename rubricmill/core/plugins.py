"""Users' own functions, named in a recipe as `module:function` or `file.py:function`."""

import importlib
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from rubricmill.core.errors import InputError
from rubricmill.core.hashing import file_sha256


def load_plugin(name: str, folder: Path, takes: Sequence[str] | None = None) -> Callable[..., Any]:
    """Import the function, looking beside the recipe after the installed packages."""
    module, _, attribute = name.partition(":")
    if not attribute:
        raise InputError(f"`{name}` names no function. Write it as `module:function`.")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        function = getattr(importlib.import_module(module.removesuffix(".py").replace("/", ".")), attribute)
    except Exception as error:
        raise InputError(f"Cannot load `{name}`: {error}. Put its file beside the recipe.") from error
    if not callable(function):
        raise InputError(f"`{name}` is not a function.")
    if takes is not None:
        try:
            inspect.signature(function).bind(*takes)
        except TypeError:
            raise InputError(f"`{name}` must take the arguments ({', '.join(takes)}).") from None
    return cast(Callable[..., Any], function)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Whatever a plugin raises ends the command with the plugin's name, and is never taken for a verdict."""
    try:
        yield
    except Exception as error:
        raise InputError(f"`{name}` raised {type(error).__name__}: {error}") from error


def plugin_fingerprint(name: str, folder: Path) -> list[str]:
    """Changes when the plugin's file does, so that its stage runs again."""
    file = inspect.getsourcefile(load_plugin(name, folder))
    return [name, file_sha256(Path(file)) if file else ""]
