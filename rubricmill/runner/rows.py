"""Running a row stage: span by span, with many prompts in hand and no barrier between spans."""

import asyncio
import gc
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import orjson
import polars as pl

from rubricmill.core.errors import Drop, ModelError, Pending
from rubricmill.core.long_texts import LONG, marked_bytes
from rubricmill.core.records import Record
from rubricmill.core.schema import frame_of, frame_of_dicts
from rubricmill.runner.engine import Engine
from rubricmill.runner.event_loop import run_to_end
from rubricmill.runner.free_memory import give_back
from rubricmill.runner.hand import Hand
from rubricmill.runner.memo import Attempt, Memo, RowKey
from rubricmill.runner.pieces import commit, frames_of, reusable_pieces, store_frames
from rubricmill.runner.stage import LedgerRow, Row, RowStage, Screened
from rubricmill.runner.tables import ROWS_A_PART, Piece, Span, StageIndex, keys_table, left_table
from rubricmill.runner.text_columns import texts_of, with_texts

# Replies can be a hundred times the size of their prompts, so stages that only call models take small parts.
PAID_ROWS_A_PART = 2_000
# A slow reply holds its span open; this many may wait so before the next one has to.
OPEN_SPANS = 6
# Of the long texts of the prompts in hand. More calls in flight need more prompts in hand.
LONG_BYTES_IN_HAND = 64_000_000
LONG_BYTES_A_CALL = 1_000_000
_BYTES_A_TOKEN = 4
# One sign outside Latin-1 makes Python hold a whole text in at least two bytes a character.
_WIDENING = 2


@dataclass
class _SpanWork:
    keys: pl.DataFrame
    """Of the prompts that have no result yet."""
    frames: dict[str, list[pl.DataFrame]]
    written: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))


class RowRun:
    def __init__(self, stage: RowStage, attempt: Attempt, engine: Engine) -> None:
        self.stage = stage
        self.attempt = attempt
        self.engine = engine
        self.context = stage.context
        self.memo = Memo(stage, attempt)
        self.reusable = reusable_pieces(stage)
        self.table_of_record = {record: name for name, record in stage.tables.items()}
        self.screens = type(stage).screen is not RowStage.screen
        self.texts = self.context.store.texts
        read = {stage.prompts: self.memo.prompts, **self.memo.reads}
        self.to_restore = [name for name in read if read[name].long_bytes and name not in stage.unread_texts]
        self.done = 0
        self.total = min([self.memo.prompts.rows, *(keys.rows for keys in self.memo.input_keys)])
        self._prepared: asyncio.Task[Pending | ModelError | None] | None = None

    def run(self) -> StageIndex:
        # At its default pace the garbage collector takes a quarter of the time that a fast server leaves.
        thresholds = gc.get_threshold()
        gc.set_threshold(50_000, 20, 100)
        try:
            pieces = run_to_end(self._all_spans())
        except BaseExceptionGroup as group:
            raise _first_error(group) from None
        finally:
            gc.set_threshold(*thresholds)
        give_back()
        self.context.progress(self.stage.name, self.total, self.total)
        return commit(self.stage, pieces, self.memo.records)

    async def _all_spans(self) -> list[Piece]:
        text_bytes = sum(table.text_bytes for table in (self.memo.prompts, *self.memo.reads.values()))
        # A longer text leaves only its mark in a part.
        text_bytes += self.total * self.stage.most_responses() * LONG
        spans = Span.covering(
            self.memo.prompts.rows, text_bytes, ROWS_A_PART if self.screens else PAID_ROWS_A_PART
        )
        # Twice the calls that may be in flight, so that a prompt between two calls leaves no slot idle.
        calls = self.context.models.concurrency
        self._hand = Hand(2 * calls, max(LONG_BYTES_IN_HAND, calls * LONG_BYTES_A_CALL))
        self._span_slots = asyncio.Semaphore(max(OPEN_SPANS, self.engine.width))
        self._screen_slots = asyncio.Semaphore(self.engine.width)
        self._feeding = asyncio.Lock()
        async with self.context.models.session(), asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._span(span, len(spans))) for span in spans]
        return [task.result() for task in tasks]

    async def _span(self, span: Span, spans: int) -> Piece:
        settled_key, open_key = self.memo.piece_keys(span)
        if piece := self.reusable.get(settled_key) or self.reusable.get(open_key):
            self._advance(self.total // spans)
            return piece
        async with self._span_slots:
            async with self._screen_slots:
                prompts, reads, work = await asyncio.to_thread(self._load, span)
                undecided = await self._screen(prompts, work)
                prompts = prompts.join(undecided, on="id", how="semi", maintain_order="left")
            async with asyncio.TaskGroup() as group, self._feeding:
                for row in self._rows(prompts, {**reads, "screen": undecided}):
                    await self._hand.take(size := self._restored_bytes(row) + self._drawn_bytes)
                    group.create_task(self._work(row, size, work))
            frames = await asyncio.to_thread(self._merge, work)
            is_open = frames[keys_table(self.stage.name)]["open_in_run"].is_not_null().any()
            files = await asyncio.to_thread(store_frames, self.context.store, frames)
        return Piece(key=open_key if is_open else settled_key, files=files)

    def _load(self, span: Span) -> tuple[pl.DataFrame, dict[str, pl.DataFrame], _SpanWork]:
        prompts = self.memo.standing(span)
        reads = {name: table.read(span) for name, table in self.memo.reads.items()}
        keys = self.memo.keys(prompts, reads)
        recalled = self.memo.recall(span, prompts, keys)
        if recalled:
            known = recalled[keys_table(self.stage.name)]
            keys, prompts = (
                rows.join(known, on="id", how="anti", maintain_order="left") for rows in (keys, prompts)
            )
            self._advance(known.height)
        frames = {name: [recalled.get(name, frame_of(record))] for name, record in self.memo.records.items()}
        return prompts, reads, _SpanWork(keys, frames)

    async def _screen(self, prompts: pl.DataFrame, work: _SpanWork) -> pl.DataFrame:
        if not self.screens or prompts.is_empty():
            return prompts.select("id")
        screened: Screened = await self.engine.screen(self.stage, prompts)
        for name, frame in frames_of(self.stage, screened.settled).items():
            work.frames[name].append(frame)
        self._advance(prompts.height - screened.undecided.height)
        return screened.undecided

    def _rows(self, prompts: pl.DataFrame, reads: dict[str, pl.DataFrame]) -> Iterator[Row]:
        for some in prompts.iter_slices(256):
            tables: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
            for name, frame in {self.stage.prompts: some, **reads}.items():
                for values in frame.filter(pl.col("id").is_in(some["id"].implode())).iter_rows(named=True):
                    tables[values["id"]][name].append(values)
            yield from (Row(prompt_id, dict(rows)) for prompt_id, rows in tables.items())

    @cached_property
    def _drawn_bytes(self) -> int:
        """What a prompt's work may add. It counts for one call's share at most, so that no slot is idle."""
        models = self.context.models
        tokens = int(models.sampling("policy")["max_tokens"]) if models.roles.covers("policy") else 0
        return min(self.stage.most_responses() * tokens * _BYTES_A_TOKEN, LONG_BYTES_A_CALL)

    def _restored_bytes(self, row: Row) -> int:
        records = (values for name in self.to_restore for values in row.tables.get(name, ()))
        return _WIDENING * sum(marked_bytes(text) for values in records for text in texts_of(values))

    def _restored(self, row: Row) -> Row:
        restored = {
            name: [with_texts(values, self.texts.restored) for values in rows]
            for name, rows in row.tables.items()
            if name in self.to_restore
        }
        return Row(row.id, {**row.tables, **restored})

    async def _prepare(self) -> Pending | ModelError | None:
        try:
            with self.context.models.calling(self.stage.name, spend=bool(self.attempt.admitted_below)):
                await self.stage.prepare()
        except Pending as waiting:
            return waiting
        return None

    async def _work(self, row: Row, size: int, work: _SpanWork) -> None:
        admitted = row.id < self.attempt.admitted_below
        out: list[Record] = []
        left: Drop | Pending | ModelError | None = None
        self._prepared = self._prepared or asyncio.create_task(self._prepare())
        try:
            left = await self._prepared
            with self.context.models.calling(self.stage.name, spend=admitted) as tally:
                try:
                    if left is None:
                        await self.stage.work(self._restored(row), out)
                except (Drop, Pending, ModelError) as signal:
                    left = signal
        finally:
            self._hand.release(size)
        if left is None or isinstance(left, Drop):
            for record in out:
                stow = partial(self.texts.stowed_edit, original=self.stage.edited_from(record, row))
                values = with_texts(record.model_dump(), stow)
                work.written[self.table_of_record[type(record)]].append(values)
        if left is not None:
            self._note_left(row, left, admitted, dict(tally.cached), work)
        self._advance(1)

    def _note_left(
        self,
        row: Row,
        left: Drop | Pending | ModelError,
        admitted: bool,
        cached: dict[Any, int],
        work: _SpanWork,
    ) -> None:
        reason, detail = (
            ("model_error", str(left)) if isinstance(left, ModelError) else (left.reason, left.detail)
        )
        status = "pending" if isinstance(left, Pending) else "dropped"
        entry = {"status": status, "stage": self.stage.name, "reason": reason, "detail": detail}
        prompt = row.tables[self.stage.prompts][0]
        work.written[left_table(self.stage.name)].append(
            {name: prompt.get(name) for name in LedgerRow.model_fields} | entry
        )
        if not isinstance(left, Drop):
            work.written[keys_table(self.stage.name)].append(
                {
                    "id": row.id,
                    "open_in_run": self.attempt.run,
                    "admitted": admitted,
                    "cached_calls": orjson.dumps(cached).decode(),
                }
            )

    def _merge(self, work: _SpanWork) -> dict[str, pl.DataFrame]:
        keys_name = keys_table(self.stage.name)
        still_open = frame_of_dicts(RowKey, work.written.pop(keys_name, [])).drop("key", "status")
        for name, rows in work.written.items():
            work.frames[name].append(frame_of_dicts(self.memo.records[name], rows))
        statuses = pl.concat(work.frames[left_table(self.stage.name)]).select("id", "status")
        new_keys = (
            work.keys.join(statuses, on="id", how="left")
            .join(still_open, on="id", how="left")
            .with_columns(pl.col("status").fill_null("kept"), pl.col("admitted").fill_null(True))
        )
        work.frames[keys_name].append(new_keys)
        return {
            name: pl.concat(frames).sort("id", maintain_order=True) for name, frames in work.frames.items()
        }

    def _advance(self, rows: int) -> None:
        self.done += rows
        self.context.progress(self.stage.name, min(self.done, self.total), self.total)


def _first_error(group: BaseExceptionGroup[BaseException]) -> BaseException:
    error = group.exceptions[0]
    return _first_error(error) if isinstance(error, BaseExceptionGroup) else error
