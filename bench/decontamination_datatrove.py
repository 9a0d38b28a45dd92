"""Reads {"items": [...], "texts": [...]} and prints which texts datatrove's n-gram filter removes.

It runs in datatrove's own environment, so it imports nothing from this project.
"""

import json
import sys
import tempfile

import numpy as np
from datatrove.data import Document
from datatrove.pipeline.decont.n_grams import NGramsDecontFilter
from datatrove.utils.text import ngrams, simplify_text


def main() -> None:
    job = json.load(sys.stdin)
    with tempfile.TemporaryDirectory() as folder:
        step = NGramsDecontFilter(folder)
        # datatrove's indexer needs lighteval, and by default takes answers. This file has the questions.
        words = (
            step.tokenizer.word_tokenize(simplify_text(item, step.config.norm_config))
            for item in job["items"]
        )
        keys = {
            step.hash_func(" ".join(gram)) for item in words for gram in ngrams(item, step.config.n_grams)
        }
        np.array(list(keys), step.config.hash_config.np_descr).tofile(f"{folder}/items.index.hashes")
        print(json.dumps([step.filter(Document(text=text, id="")) is not True for text in job["texts"]]))


if __name__ == "__main__":
    main()
