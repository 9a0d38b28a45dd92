"""A file's bytes and lines, whatever its compression and encoding."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from typing import IO, Any

import pyarrow as pa

from rubricmill.core.errors import InputError
from rubricmill.core.values import MAX_RECORD_CHARACTERS

NOT_TEXT = "it holds a lone surrogate, or bytes that are not UTF-8 (for another encoding, set `encoding`)"

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
# What other encodings look like when read as Windows-1252: runs of accents, or signs inside words.
_NOT_WESTERN = re.compile(
    r"[\ufffdÿþýðÞÐÝ¤¦¨¬¯¸ƒˆ˜]|[À-ÿ]{4}|[^\x00-\x7f]{5}|[A-Za-zÀ-ÿ][£¥§©±³¹¼½¾¿¡¶‰†‡][A-Za-zÀ-ÿ]"
    r"|[a-z][À-ÖŽŠŸ]|[ÂÃ](?![A-Za-z])"
)


def _mark_bad_bytes(error: UnicodeError) -> tuple[str, int]:
    """Bytes that do not decode become lone surrogates, which cost their record and no other."""
    assert isinstance(error, UnicodeDecodeError)
    return "".join(chr(0xDC00 + byte) for byte in error.object[error.start : error.end]), error.end


codecs.register_error("rubricmill.mark", _mark_bad_bytes)


def is_text(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def _as_western(line: str) -> str:
    return line.encode(errors="surrogateescape").decode("cp1252", "replace")


@dataclass
class File:
    name: str
    open_raw: Callable[[], IO[bytes]]
    encoding: str | None = None
    notes: list[str] = field(default_factory=list)
    """What had to be assumed in order to read it."""
    cut_off: bool = False
    """Set once its compressed stream has been found to end early."""

    def note(self, remark: str) -> None:
        if remark not in self.notes:
            self.notes.append(remark)

    @contextmanager
    def decompressed(self) -> Iterator[Any]:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(self.open_raw())
            magic = stream.read(4)
            stream.seek(0)
            if magic[:2] == b"\x1f\x8b":
                stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
            elif magic == b"\x28\xb5\x2f\xfd":
                stream = stack.enter_context(pa.CompressedInputStream(stream, "zstd"))
            yield stream

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        with self.decompressed() as stream:
            compressed = isinstance(stream, gzip.GzipFile | pa.CompressedInputStream)
            yield io.BytesIO(stream.read()) if compressed else stream

    @cached_property
    def head(self) -> bytes:
        with self.decompressed() as stream, self._ending_early():
            return bytes(stream.read(256))
        return b""

    def lines(self, *, newline: str | None = None, in_pieces: bool = False) -> Iterator[str]:
        """A line past the size limit comes cut just above it, or, `in_pieces`, whole in several pieces."""
        for line in self._decoded(newline, in_pieces):
            if line.isascii() or is_text(line) or not self._is_western:
                yield line
            else:
                yield _as_western(line)

    def _decoded(self, newline: str | None, in_pieces: bool) -> Iterator[str]:
        encoding = self._encoding
        with self.decompressed() as stream, self._ending_early():
            text = io.TextIOWrapper(stream, encoding, "rubricmill.mark", newline)
            pieces = iter(partial(text.readline, MAX_RECORD_CHARACTERS + 1), "")
            if in_pieces:
                yield from pieces
            for line in pieces:
                yield line
                while len(line) > MAX_RECORD_CHARACTERS and line[-1] not in "\r\n":
                    line = next(pieces, "")

    @contextmanager
    def _ending_early(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError, zlib.error) as error:
            if not isinstance(error, EOFError) and "Truncated" not in str(error):
                raise InputError(f"{self.name} cannot be read: {error}. Copy or export it again.") from error
            self.cut_off = True

    @property
    def _encoding(self) -> str:
        if self.encoding not in (None, "utf-8", "utf-16", "utf-32"):
            return str(self.encoding)
        for mark, encoding in _MARKS:
            if self.head.startswith(mark):
                return encoding
        even, odd = self.head[0::2].count(0), self.head[1::2].count(0)
        if min(even, odd) > len(self.head) / 5 and self.head[2:3] == b"\0" and any(self.head[:4]):
            return "utf-32-le" if self.head[0] else "utf-32-be"
        if abs(even - odd) > len(self.head) / 8 or self.encoding == "utf-16":
            return "utf-16-le" if odd >= even else "utf-16-be"
        return "utf-8-sig"

    @cached_property
    def _is_western(self) -> bool:
        """Asked at the first line that is not UTF-8: is the file Windows-1252, or is that line damaged?"""
        if self.encoding or self._encoding != "utf-8-sig":
            return False
        beyond_ascii = (line[:100_000] for line in self._decoded(None, False) if not line.isascii())
        sample = list(islice(beyond_ascii, 300))
        western = sum(not is_text(line) and not _NOT_WESTERN.search(_as_western(line)) for line in sample)
        if western < 0.9 * len(sample):
            return False
        self.note("it is not UTF-8 and was read as Windows-1252; if accents look wrong, set `encoding`")
        return True
