"""A recipe whose sources or benchmarks are tables in memory. Each is saved as a file, and read as one."""

from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from rubricmill.core.errors import InputError
from rubricmill.core.files import replacing
from rubricmill.recipe.loading import recipe_of

# pandas and `datasets` have the first, and polars the others.
_WRITERS = ("to_parquet", "write_parquet", "sink_parquet")


def _is_frame(value: object) -> bool:
    return any(hasattr(type(value), writer) for writer in _WRITERS)


class FrameSources:
    """A frame stands alone in the list, or under `data` beside the other keys of a source."""

    def __init__(self, values: Mapping[str, Any], folder: Path) -> None:
        self._frames: dict[str, Any] = {}
        values = _with_text_paths(values)
        inputs = f"{values.get('output') or 'build'}/inputs"
        for key, usual_name in (("sources", "prompts"), ("benchmarks", "benchmark")):
            given = [values[key]] if _is_frame(values.get(key)) else values.get(key)
            if isinstance(given, list):
                values[key] = [self._as_file(each, f"{inputs}/{key}", usual_name) for each in given]
        self.recipe = recipe_of(values, folder)

    def _as_file(self, source: Any, stem: str, usual_name: str) -> Any:
        keys = {"data": source} if _is_frame(source) else source
        if not isinstance(keys, dict):
            return source
        if "data" not in keys and not any(map(_is_frame, keys.values())):
            return source
        if not _is_frame(keys.get("data")):
            raise InputError(
                "A source in memory is a pandas or polars DataFrame or a `datasets.Dataset`, alone or under "
                'the key `data`. Of a DatasetDict, give one split, such as `dataset["train"]`.'
            )
        number = 1 + sum(path.startswith(stem) for path in self._frames)
        path, name = f"{stem}-{number}.parquet", usual_name if number == 1 else f"{usual_name}-{number}"
        self._frames[path] = keys["data"]
        return {"name": name, "path": path} | {key: value for key, value in keys.items() if key != "data"}

    def write(self) -> None:
        """Before each run, since a frame can change, and another pipeline may share the folder."""
        for path, frame in self._frames.items():
            writer = next(writer for writer in _WRITERS if hasattr(type(frame), writer))
            try:
                with replacing(self.recipe.path(path)) as temporary:
                    getattr(frame, writer)(str(temporary))
            except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
                raise InputError(
                    f"The frame for {path} cannot be saved as Parquet: {error}. Give each column one type."
                ) from None


def _with_text_paths(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_text_paths(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_text_paths(item) for item in value]
    return str(value) if isinstance(value, PurePath) else value
