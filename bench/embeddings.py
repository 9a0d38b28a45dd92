"""Texts a CPU second of `Embedder.encode`, beside plain `SentenceTransformer.encode`. Nothing is cached.

python -m bench.embeddings [--rows N] [--model NAME]
"""

import argparse
import random
import time

from sentence_transformers import SentenceTransformer

from rubricmill.stages.shared.embeddings import Embedder
from testbed.leak_cases import clean_rows

ROUNDS = 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--model", default="english")
    options = parser.parse_args()
    texts = random.Random(0).sample([case.text for case in clean_rows()], options.rows)
    embedder = Embedder(options.model)
    plain = SentenceTransformer(embedder.model)
    encoders = {
        "plain": lambda texts: plain.encode(texts, normalize_embeddings=True),
        "ours": embedder.encode,
    }

    rates, vectors = dict.fromkeys(encoders, 0.0), {}
    for _ in range(ROUNDS):
        for name, encode in encoders.items():
            encode(texts[:4])
            started = time.process_time()
            vectors[name] = encode(texts)
            rates[name] = max(rates[name], len(texts) / (time.process_time() - started))
    gain = rates["ours"] / rates["plain"]
    cosines = (vectors["plain"] * vectors["ours"]).sum(axis=1)
    print(f"{embedder.model} on {plain.device}, {len(texts):,} prompts, in texts a CPU second")
    print(f"plain {rates['plain']:.0f}, ours {rates['ours']:.0f}: {gain:.2f} times (target: 2)")
    print(f"cosine of our vector and the plain one: mean {cosines.mean():.4f}, lowest {cosines.min():.4f}")


if __name__ == "__main__":
    main()
