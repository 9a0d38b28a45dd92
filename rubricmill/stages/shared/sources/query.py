"""The result of a DuckDB query."""

import glob
import re
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from rubricmill.core.errors import InputError
from rubricmill.core.files import stamp_of
from rubricmill.core.values import Numbered
from rubricmill.stages.shared.sources.formats.columnar import read_columnar
from rubricmill.stages.shared.sources.formats.file import File
from rubricmill.stages.shared.sources.origin import Origin


@dataclass
class Query(Origin):
    folder: Path

    def version(self) -> None:
        return None

    def stamp(self) -> str:
        """Of the files that its quoted strings name."""
        strings = re.findall(r"""['"]([^'"]+)['"]""", str(self.location.query))
        patterns = (str(Path(text).expanduser()) if text.startswith("~/") else text for text in strings)
        names = (name for each in patterns for name in glob.iglob(each, root_dir=self.folder, recursive=True))  # noqa: PTH207
        return stamp_of(self.folder / name for name in names)

    def numbered(self) -> Iterator[Numbered]:
        import duckdb

        with tempfile.TemporaryDirectory(prefix="rubricmill-query-") as scratch:
            result = Path(scratch) / "result.parquet"
            try:
                # DuckDB looks for files in the working folder. Storing the result lets us leave it soon.
                with chdir(self.folder), duckdb.connect(config={"temp_directory": scratch}) as database:
                    rows = database.sql(str(self.location.query))
                    if rows is None:
                        raise InputError("The `query` of a source gives no rows. End it with a SELECT.")
                    rows.write_parquet(str(result))
            except duckdb.Error as error:
                raise InputError(f"The `query` of a source failed: {error}") from error
            yield from read_columnar(File(self.label, lambda: result.open("rb"), self.location, self.note))
