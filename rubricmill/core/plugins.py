"""Users' own code, named in a recipe as `module:name` or `file.py:name`."""

import importlib
import inspect
import os
import sys
import sysconfig
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar, cast

from rubricmill.core.errors import InputError
from rubricmill.core.hashing import file_sha256

T = TypeVar("T")

PLUGIN_PREFIX = "plugin:"
_imported_from: dict[str, tuple[Path, str]] = {}


def _module_name(name: str) -> str:
    return name.partition(":")[0].removesuffix(".py").replace("/", ".")


def plugin_file(name: str, folder: Path) -> Path:
    """Where it stands if it is beside the recipe."""
    return folder / f"{_module_name(name).replace('.', '/')}.py"


def _imported(module: str, folder: Path) -> ModuleType:
    """A notebook outlives edits of the file, and may load two recipes whose plugins have one name."""
    file = plugin_file(module, folder)
    if file.is_file():
        source = (folder, file_sha256(file))
        earlier = _imported_from.get(module)
        if earlier and earlier != source:
            sys.path[:] = [path for path in sys.path if path != str(earlier[0])]
        # Where the user imported it, there is no telling which edit of the file that was.
        imported = getattr(sys.modules.get(module), "__file__", None)
        if earlier != source and (earlier or (imported and file.samefile(imported))):
            sys.modules.pop(module, None)
        _imported_from[module] = source
        importlib.invalidate_caches()
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    return importlib.import_module(module)


def load_plugin(name: str, folder: Path, takes: Sequence[str] | None = None) -> Callable[..., Any]:
    """Import the function or class, looking beside the recipe after the installed packages."""
    attribute = name.partition(":")[2]
    if not attribute:
        raise InputError(f"`{name}` names no function or class. Write it as `module:name`.")
    try:
        function = getattr(_imported(_module_name(name), folder), attribute)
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


class PluginError(InputError):
    @classmethod
    def of(cls, name: str, error: Exception) -> "PluginError":
        frames = [each for each in traceback.extract_tb(error.__traceback__) if _is_users(each.filename)]
        place = f" ({Path(frames[0].filename).name}, line {frames[0].lineno})" if frames else ""
        return cls(f"`{name}` raised {type(error).__name__}: {error}{place}")


def _is_users(file: str) -> bool:
    ours = (Path(__file__).parents[1], sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"))
    return not any(Path(file).is_relative_to(folder) for folder in ours)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Whatever a plugin raises ends the command with the plugin's name, and is never taken for a verdict."""
    try:
        yield
    except Exception as error:
        raise PluginError.of(name, error) from error


def plugin_fingerprint(name: str, folder: Path) -> list[str]:
    """Changes when the plugin's file does, so that its stage runs again."""
    file = inspect.getsourcefile(load_plugin(name, folder))
    return [name, file_sha256(Path(file)) if file else ""]


def is_plugin(stored: str) -> bool:
    return stored.startswith(PLUGIN_PREFIX)


def stored_name(name: str) -> str:
    """How a dataset names a plugin."""
    return f"{PLUGIN_PREFIX}{_module_name(name)}:{name.partition(':')[2]}"


def plugin_name(stored: str) -> str:
    return stored.removeprefix(PLUGIN_PREFIX)


class NotAllowed(InputError, ValueError):
    """A dataset names code that the user has not."""


class PluginRegistry(Generic[T]):
    """A dataset only names a plugin. It runs where a recipe, or a variable of the trainer, names it too."""

    def __init__(self, variable: str, load: Callable[[str, Path], T]) -> None:
        self.variable = variable
        self._load = load
        self._allowed: dict[str, tuple[T, str]] = {}

    def allow(self, name: str, folder: Path) -> T:
        plugin = self._load(name, folder)
        self._allowed[stored_name(name)] = plugin, plugin_fingerprint(name, folder)[1]
        return plugin

    def identify(self, plugin: T) -> tuple[str, str]:
        """Its stored name, and the hash of its file."""
        return next((name, sha256) for name, (each, sha256) in self._allowed.items() if each is plugin)

    def get(self, stored: str, sha256: str | None = None) -> T:
        name = plugin_name(stored)
        if stored not in self._allowed:
            named = [each.strip() for each in os.environ.get(self.variable, "").split(",") if ":" in each]
            if stored not in map(stored_name, named):
                raise NotAllowed(
                    f"This row's reward needs the Python code {name!r}, and a dataset may not choose what "
                    "code runs here. If you have read it and trust it, put its file on PYTHONPATH and add "
                    f"its name to {self.variable}, with commas between names."
                )
            self.allow(name, Path.cwd())
        plugin, loaded = self._allowed[stored]
        if sha256 not in (None, loaded):
            warnings.warn(
                f"The file of `{name}` is not the one that the dataset was built with.", stacklevel=2
            )
        return plugin
