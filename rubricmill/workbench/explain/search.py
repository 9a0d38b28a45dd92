"""Finding a prompt by its id or by a piece of its text."""

import re

import polars as pl

from rubricmill.core.errors import InputError
from rubricmill.runner.tables import TableStore

SHOWN_MATCHES = 10
_ID = re.compile(r"[0-9a-f]{6,}")


def find_prompt(store: TableStore, wanted: str) -> str:
    """The id of the one prompt that is meant."""
    wanted = wanted.strip()
    if not wanted:
        raise InputError("Give a prompt's id, or a piece of its text.")
    if store.index("raw_prompts") is None:
        raise InputError(f"Nothing has been built in {store.folder.parent}. Run `rubricmill build` first.")
    turns = pl.col("messages").list.eval(pl.element().struct.field("content"))
    prompts = (
        store.table("raw_prompts").scan().select("id", last=turns.list.last(), text=turns.list.join(" "))
    )
    piece = "(?i)" + r"\s+".join(pl.escape_regex(word) for word in wanted.split())
    tests = [pl.col("id").str.starts_with(_parent(store, wanted))] if _ID.fullmatch(wanted) else []
    for test in [*tests, pl.col("last").str.strip_chars() == wanted, pl.col("text").str.contains(piece)]:
        found = (
            prompts.filter(test)
            .unique("id", maintain_order=True)
            .select("id", "last")
            .collect(engine="streaming")
        )
        if found.height == 1:
            return str(found["id"][0])
        if found.height:
            lines = [
                f"  {id_}  {' '.join(last.split())[:90]}"
                for id_, last in found.head(SHOWN_MATCHES).iter_rows()
            ]
            raise InputError("\n".join([f"{found.height:,} prompts match. Name one by its id:", *lines]))
    return _among_unread(store, wanted)


def _parent(store: TableStore, wanted: str) -> str:
    """A hinted variant's story is its parent's."""
    hints = store.tables().get("hints")
    parents = hints.scan().filter(variant=wanted).select("id").collect().rows() if hints else []
    return str(parents[0][0]) if parents else wanted


def _among_unread(store: TableStore, wanted: str) -> str:
    filtered = store.table("raw_prompts_left").scan().filter(pl.col("id").str.starts_with(wanted)).collect()
    if filtered.height and _ID.fullmatch(wanted):
        return str(filtered["id"][0])
    raise InputError(
        "No prompt that was read has that id or holds that text. Records that were unreadable or "
        "filtered out are in the ledger: rubricmill sql RECIPE \"from ledger where stage = 'raw_prompts'\""
    )
