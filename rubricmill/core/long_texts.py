"""Long texts, compressed in files that their hashes name. A short mark stands where each one was.

The cache, the tables and the decisions each have such a folder, so any of them can be deleted or copied
alone. A text that two of them hold is one file on the disk, with a hard link in each.
"""

import hashlib
import os
import re
import uuid
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rubricmill.core.errors import RunError
from rubricmill.core.thinking import cut_at_answer

FOLDER = "texts"
# Below this, a file's one block on the disk costs more than two compressed copies in place.
LONG = 4096
MARK_OPENING = "\ufdd1text:"
MARK = re.compile(MARK_OPENING + r"([0-9a-f]{32}):([0-9]+)(?::([0-9]+)-([0-9]+))?;")
"""A text's name, its size in bytes, and the range of them that is meant, if not all are.

The first character is one that Unicode keeps for a program's use.
"""

_MOST_PADDING = 32
_LEVEL = 3
# Long enough to tell where in the original an edited text goes on, and to be worth a mark.
_SHORTEST_RANGE = 256


class DamagedText(RunError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is damaged or missing. Run `rubricmill build`, which makes it again.")
        self.path = path


def marked_bytes(stored: str) -> int:
    return sum(int(end or size) - int(start or 0) for _, size, start, end in MARK.findall(stored))


@dataclass(frozen=True)
class LongTexts:
    folder: Path
    beside: Sequence[Path] = ()
    """Other such folders, whose files are linked and not written again."""
    durable: bool = False
    """Wait for the disk, where nothing could make a lost text again."""

    def stowed(self, text: str) -> str:
        """The text with marks for its long pieces.

        Thinking and answer are pieces of their own, without the space around them. So a reply's two fields
        in the cache, the rollout that joins them and the answer that a judge is shown all share their files.
        """
        if len(text) < LONG and MARK_OPENING not in text:
            return text
        opening = "<think>" if text.startswith("<think>") else ""
        return opening + "".join(map(self._stowed_piece, cut_at_answer(text.removeprefix(opening))))

    def stowed_edit(self, text: str, original: str) -> str:
        """For a text made by editing the stowed `original`. What they share is marked in that one's file."""
        if len(text) < LONG or not (marks := MARK.findall(original)):
            return self.stowed(text)
        size, name = max((int(size), name) for name, size, *_ in marks)
        whole, pieces, done = self._read(self.path(name), size).decode(), [], 0
        for at, found, length in _shared_runs(text, whole):
            start, end = (len(whole[:edge].encode()) for edge in (found, found + length))
            pieces += [self.stowed(text[done:at]), f"{MARK_OPENING}{name}:{size}:{start}-{end};"]
            done = at + length
        return "".join([*pieces, self.stowed(text[done:])])

    def restored(self, stored: str) -> str:
        files: dict[str, bytes] = {}

        def meant(mark: re.Match[str]) -> str:
            name, size, start, end = mark.groups()
            if name not in files:
                files[name] = self._read(self.path(name), int(size))
            return files[name][int(start or 0) : int(end or size)].decode()

        return MARK.sub(meant, stored)

    def path(self, name: str) -> Path:
        return self.folder / name[:2] / f"{name}.zst"

    def holds(self, name: str, size: int) -> bool:
        try:
            self._read(self.path(name), size)
        except DamagedText:
            return False
        return True

    def keep_only(self, named: Callable[[str], Collection[str]]) -> None:
        """`named` gives the names to keep that begin with some letters, so that not all are held at once."""
        for shelf in self.folder.glob("??/"):
            names = named(shelf.name)
            for path in shelf.iterdir():
                if path.stem not in names:
                    path.unlink()

    def _stowed_piece(self, piece: str) -> str:
        # What only looks like a mark is stowed too, and so comes back as it was.
        if len(piece) < LONG and MARK_OPENING not in piece:
            return piece
        start = min(len(piece) - len(piece.lstrip()), _MOST_PADDING)
        end = max(len(piece.rstrip()), len(piece) - _MOST_PADDING, start)
        data = piece[start:end].encode()
        name = _name_of(data)
        if not self.holds(name, len(data)):
            self._write(name, data)
        return f"{piece[:start]}{MARK_OPENING}{name}:{len(data)};{piece[end:]}"

    def _write(self, name: str, data: bytes) -> None:
        import pyarrow as pa

        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            if not self._linked(name, len(data), temporary):
                temporary.write_bytes(pa.Codec("zstd", _LEVEL).compress(data))
            if self.durable:
                with temporary.open("rb") as written:
                    os.fsync(written.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)

    def _linked(self, name: str, size: int, link: Path) -> bool:
        for other in map(LongTexts, self.beside):
            # Some file systems have no hard links, and none has them across disks.
            with suppress(OSError):
                if other.holds(name, size):
                    link.hardlink_to(other.path(name))
                    return True
        return False

    @staticmethod
    def _read(path: Path, size: int) -> bytes:
        import pyarrow as pa

        try:
            packed = path.read_bytes()
        except FileNotFoundError:
            raise DamagedText(path) from None
        with suppress(OSError, pa.ArrowInvalid):
            data: bytes = pa.Codec("zstd").decompress(packed, size, asbytes=True)
            if _name_of(data) == path.stem:
                return data
        raise DamagedText(path)


def _shared_runs(text: str, original: str) -> Iterator[tuple[int, int, int]]:
    """Where each starts in the text and in the original, and its length. Edits keep the order of the rest."""
    from rapidfuzz.distance import Prefix

    at = passed = 0
    while at + _SHORTEST_RANGE <= len(text):
        found = original.find(text[at : at + _SHORTEST_RANGE], passed)
        if found < 0:
            at += _SHORTEST_RANGE
            continue
        length = Prefix.similarity(text[at:], original[found:])
        yield at, found, length
        at, passed = at + length, found + length


def _name_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
