"""A built dataset, as the commands that score and check it read it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rubricmill.core.errors import InputError


def shard_files(dataset: Path) -> list[Path]:
    """Of a dataset folder, the output folder around it, its `data` folder, or one shard."""
    if dataset.is_file() and dataset.suffix == ".parquet":
        return [dataset]
    if dataset.name != "data" or (dataset / "data").is_dir():
        dataset = next(
            (each for each in (dataset / "dataset/data", dataset / "data") if each.is_dir()), dataset
        )
    shards = [
        path for split in ("train", "validation") for path in sorted(dataset.glob(f"{split}-*.parquet"))
    ]
    if not shards:
        raise InputError(f"There are no shards in {dataset}. Name the `dataset` folder that a build wrote.")
    return shards


def extra_infos(dataset: Path) -> Iterator[dict[str, Any]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    for shard in shard_files(dataset):
        try:
            with shard.open("rb") as opened, pq.ParquetFile(opened) as file:
                if "extra_info" not in file.schema_arrow.names:
                    raise InputError(f"{shard} has no `extra_info` column, so rubricmill did not build it.")
                for batch in file.iter_batches(batch_size=1024, columns=["extra_info"]):
                    yield from batch.column(0).to_pylist()
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"Cannot read {shard}: {error}. Copy or download it again.") from None
