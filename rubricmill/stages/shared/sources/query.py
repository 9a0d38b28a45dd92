"""The result of a DuckDB query."""

import tempfile
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from rubricmill.core.errors import InputError
from rubricmill.core.values import Numbered
from rubricmill.stages.shared.sources.formats.columnar import read_columnar
from rubricmill.stages.shared.sources.formats.file import File
from rubricmill.stages.shared.sources.origin import Origin


@dataclass
class Query(Origin):
    folder: Path

    def version(self) -> None:
        return None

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
