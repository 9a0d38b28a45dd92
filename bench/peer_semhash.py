"""semhash at its default threshold, as `bench.peers` runs it: in an environment without rubricmill."""

import json
import sys
import time

from model2vec import StaticModel
from semhash import SemHash


def main() -> None:
    job = json.load(sys.stdin)
    texts, model = job["texts"], StaticModel.from_pretrained(job["model"])
    index, seconds = SemHash.from_records(job["items"], model=model), {}
    started = time.process_time()
    kept = set(index.deduplicate(texts).selected)
    seconds["decontamination"] = time.process_time() - started
    if job["deduplicate"]:
        started = time.process_time()
        SemHash.from_records(texts, model=model).self_deduplicate()
        seconds["deduplication"] = time.process_time() - started
    print(json.dumps({"removed": [text not in kept for text in texts], "seconds": seconds}))


if __name__ == "__main__":
    main()
