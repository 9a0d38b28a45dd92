"""`batch: files`: requests are written to a folder, and results are read from it, whoever made them."""

from pathlib import Path

from rubricmill.core.decoding import decoded_lines, is_text
from rubricmill.core.files import replacing, write_text
from rubricmill.models.batches.queue import Batch, Queue
from rubricmill.models.books import Books
from rubricmill.models.outcomes import decoded
from rubricmill.recipe.models import ModelRoles

_SHOWN = 5

_INSTRUCTIONS = """\
requests/ holds the model calls that the build waits for, as OpenAI batch JSONL, one model to a file.
Answer each file, put the output in results/ under any name that ends in .jsonl, and run the build again:

    vllm run-batch -i requests/001-policy.jsonl -o results/001-policy.jsonl --model MODEL

A line of results needs no more than this, where REPLY is a string even when it holds JSON:

    {"custom_id": "ITS ID", "response": {"body": {"choices": [{"message": {"content": "REPLY"}}]}}}

Results may come in any order, in any number of files and over several runs. An answered request leaves
requests/, and a file that is fully answered is deleted. Your files in results/ are never changed; delete
them, if you like, once a run has taken them in.
"""


class BatchFiles:
    def __init__(self, folder: Path, queue: Queue, roles: ModelRoles, books: Books) -> None:
        self._folder = folder
        self._queue = queue
        self._roles = roles
        self._books = books

    def send(self) -> None:
        """Make each file of requests hold what is unanswered, and still wanted by the recipe."""
        for batch in self._queue.batches("files"):
            path, model = self._path(batch), self._roles.of(batch.role)
            if not batch.waiting or (model.batch, model.name) != ("files", batch.model):
                self._withdraw(batch)
            elif not path.exists() or self._books.store.note("written", batch.name) != batch.waiting:
                with replacing(path) as temporary, temporary.open("wb") as file:
                    file.writelines(self._queue.lines(batch))
                self._books.store.keep_note("written", batch.name, batch.waiting)
                (self._folder / "results").mkdir(exist_ok=True)
                write_text(self._folder / "README.txt", _INSTRUCTIONS)

    def collect(self) -> int:
        """Even the folder of requests is read, so that a result put there is not lost."""
        taken = sum(self._read(path) for path in sorted(self._folder.rglob("*.jsonl")) if path.is_file())
        self.send()
        return taken

    def waiting(self) -> list[str]:
        return [
            f"Answer {self._path(batch)} ({batch.described()}), "
            f"put the results in {self._folder / 'results'} and run again."
            for batch in self._queue.batches("files")
            if batch.waiting
        ]

    def withdraw(self) -> None:
        self.collect()
        for batch in self._queue.batches("files"):
            self._withdraw(batch)

    def _withdraw(self, batch: Batch) -> None:
        self._path(batch).unlink(missing_ok=True)
        self._queue.close(batch)

    def _path(self, batch: Batch) -> Path:
        return self._folder / "requests" / f"{batch.name}.jsonl"

    def _read(self, path: Path) -> int:
        store, name = self._books.store, path.relative_to(self._folder).as_posix()
        status = path.stat()
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        if store.note("read", name) == stamp:
            return 0
        taken, problems = 0, []
        with path.open("rb") as file:
            for number, raw in enumerate(decoded_lines(file, str(path), "utf-8"), 1):
                if not raw.strip():
                    continue
                if not is_text(raw):
                    problems.append(f"line {number}: it is not UTF-8; save the file as UTF-8")
                    continue
                line = decoded(raw.removeprefix("\ufeff"))
                if name.startswith("requests/") and isinstance(line, dict) and "method" in line:
                    continue
                try:
                    taken += self._queue.take(line)
                except ValueError as error:
                    problems.append(f"line {number}: {error}")
        if problems:
            self._books.warn(
                f"{path}: {len(problems):,} of its lines could not be read, and their requests still wait. "
                + "; ".join(problems[:_SHOWN])
            )
        else:
            store.keep_note("read", name, stamp)
        return taken
