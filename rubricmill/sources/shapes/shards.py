"""rubricmill's own shards, whose reward spec holds what the plain columns do not."""

from rubricmill.sources.shapes.layout import Layout, Step


def shard_step(layout: Layout) -> Step | None:
    return None
