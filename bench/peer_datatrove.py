"""datatrove's n-gram filter and MinHash, as `bench.peers` runs them: in an environment without rubricmill."""

import json
import sys
import tempfile
import time

import numpy as np
from datatrove.data import Document
from datatrove.pipeline.decont.n_grams import NGramsDecontFilter
from datatrove.pipeline.dedup import minhash
from datatrove.utils.text import ngrams, simplify_text
from loguru import logger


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


def filtered(texts: list[str], items: list[str], folder: str) -> tuple[list[bool], float]:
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
    removed = [step.filter(document) is not True for document in documents(texts)]
    return removed, time.process_time() - started


def main() -> None:
    logger.remove()
    job, seconds = json.load(sys.stdin), {}
    with tempfile.TemporaryDirectory() as folder:
        removed, seconds["decontamination"] = filtered(job["texts"], job["items"], folder)
        if job["deduplicate"]:
            seconds["deduplication"] = minhash_seconds(job["texts"], folder)
    print(json.dumps({"removed": removed, "seconds": seconds}))


if __name__ == "__main__":
    main()
