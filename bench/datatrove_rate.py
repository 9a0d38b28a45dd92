"""Prints, as JSON, the CPU seconds of datatrove's MinHash and n-gram filter over a pool of prompts.

python bench/datatrove_rate.py POOL.jsonl ITEMS.jsonl

It imports nothing of rubricmill, so it can run in an environment of its own. Imports, loading the tokenizer
and indexing the benchmark are left out of the time, and no step writes its documents.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from datatrove.data import Document
from datatrove.pipeline.decont.n_grams import NGramsDecontFilter
from datatrove.pipeline.dedup import minhash
from datatrove.utils.text import ngrams, simplify_text
from loguru import logger


def texts_in(path: str) -> list[str]:
    return [json.loads(line)["prompt"] for line in Path(path).read_text(encoding="utf-8").splitlines()]


def documents(texts: list[str]) -> list[Document]:
    return [Document(text=text, id=str(number)) for number, text in enumerate(texts)]


def minhash_seconds(texts: list[str], folder: str) -> float:
    signer = minhash.MinhashDedupSignature(f"{folder}/signatures")
    signer.get_shingles(texts[0])
    started = time.process_time()
    signer.run(documents(texts))
    buckets = minhash.MinhashDedupBuckets(f"{folder}/signatures", f"{folder}/buckets")
    for bucket in range(signer.config.num_buckets):
        buckets.run(rank=bucket, world_size=signer.config.num_buckets)
    minhash.MinhashDedupCluster(f"{folder}/buckets", f"{folder}/remove").run()
    list(minhash.MinhashDedupFilter(f"{folder}/remove").run(documents(texts)))
    return time.process_time() - started


def ngram_seconds(texts: list[str], items: list[str], folder: str) -> float:
    step = NGramsDecontFilter(folder)
    # datatrove's indexer needs lighteval; this is its file, made from the questions.
    hashes = {
        step.hash_func(" ".join(gram))
        for item in items
        for gram in ngrams(
            step.tokenizer.word_tokenize(simplify_text(item, step.config.norm_config)), step.config.n_grams
        )
    }
    np.array(list(hashes), dtype=step.config.hash_config.np_descr).tofile(f"{folder}/items.index.hashes")
    step.load_index_hashes()
    started = time.process_time()
    list(step.run(documents(texts)))
    return time.process_time() - started


def main() -> None:
    logger.remove()
    texts, items = map(texts_in, sys.argv[1:3])
    with tempfile.TemporaryDirectory() as folder:
        seconds = {"minhash": minhash_seconds(texts, folder), "ngrams": ngram_seconds(texts, items, folder)}
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()
