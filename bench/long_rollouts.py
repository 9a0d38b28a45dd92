"""Peak memory and the size of the output folder when rollouts are as long as a thinking model's.

python -m bench.long_rollouts [--prompts 400] [--tokens 30000] [--cases served imported rubrics]

Each case is built at a tenth of the size and at the whole, by the real commands in processes of their own.
"""

import argparse
import collections
import multiprocessing
import random
import tempfile
import time
from functools import cache
from pathlib import Path

import polars as pl

from bench.prompt_pools import write_pool
from bench.scale import timed
from testbed.builds import write_recipe
from testbed.model_server import ModelServer, completion
from testbed.public_data import DATA, records
from testbed.simulated_model import SimulatedModel

ROLLOUTS = 8
CHARACTERS_A_TOKEN = 4
CASES = ("served", "imported", "imported_parquet", "rubrics", "rubrics_unthinking")


@cache
def passages():
    """Real text in whole pieces, each once: models' worked mathematics, people's, and models' prose."""
    found = [text for row in records("math_rollouts/math_cot_100.jsonl.gz") for text in row["response"]]
    found += [row["answer"].partition("####")[0] for row in records("gsm8k/train.jsonl.gz", 3000)]
    for path in sorted((DATA / "ifeval" / "verdicts").glob("*.gz"))[:2]:
        found += [row["response"] for row in records(path)]
    return sorted({text for text in found if text and len(text) < 6000 and "think>" not in text})


def reasoning(chance, characters):
    """No passage comes twice in one rollout."""
    chosen, size = [], 0
    for passage in chance.sample(passages(), min(len(passages()), characters // 100)):
        chosen.append(passage)
        if (size := size + len(passage) + 2) >= characters:
            break
    return "\n\n".join(chosen)[:characters].strip()


def serve(url, sent, characters, thinks):
    model, chance = SimulatedModel(), random.Random(0)

    def answer(body):
        sent[0] += 1
        reply = model(body)
        if body["model"] != "policy":
            return reply
        long = reasoning(chance, characters)
        sent[1] += len(long.encode()) + len(reply.encode())
        return completion(reply, reasoning_content=long) if thinks else f"{reply}\n\n{long}"

    with ModelServer(answer) as server:
        server.requests = server.paths = collections.deque(maxlen=1)
        url.send(server.url)
        time.sleep(86_400)


def rows_of(case, count, characters, sent):
    chance = random.Random(1)
    for number, row in enumerate(records("gsm8k/test.jsonl.gz") * (count // 1319 + 1)):
        if number == count:
            return
        if case.startswith("rubrics"):
            yield {
                "prompt": f"Advise pupil {number} on how to approach this: {row['question']}".replace("+", "")
            }
            continue
        first, second = chance.randrange(10, 9999), chance.randrange(10, 9999)
        made = {"prompt": f"What is {first} + {second}? {row['question']}", "answer": str(first + second)}
        if case.startswith("imported"):
            finals = [first + second + sample % 2 for sample in range(ROLLOUTS)]
            made["rollouts"] = [
                f"<think>\n{reasoning(chance, characters)}\n</think>\n\nSo: \\boxed{{{final}}}"
                for final in finals
            ]
            sent[1] += sum(len(text.encode()) for text in made["rollouts"])
        yield made


def write_source(folder, case, count, characters, sent):
    path = write_pool(folder / "prompts.jsonl", rows_of(case, count, characters, sent))
    if case == "imported_parquet":
        pl.scan_ndjson(path).sink_parquet(folder / "prompts.parquet")
        path.unlink()


def bytes_on_disk(folder):
    """In whole blocks, folders included. As `du` does, it counts a file with several names once."""
    found = {(stat := path.stat()).st_ino: stat.st_blocks * 512 for path in folder.rglob("*")}
    return sum(found.values())


def measure(case, count, characters):
    receiving, sending = multiprocessing.Pipe(duplex=False)
    sent = multiprocessing.RawArray("q", 2)
    thinks = case != "rubrics_unthinking"
    server = multiprocessing.Process(target=serve, args=(sending, sent, characters, thinks), daemon=True)
    server.start()
    url = receiving.recv()
    models = {"default": {"base_url": url, "model": "instant"}}
    if not case.startswith("imported"):
        models["policy"] = {"base_url": url, "model": "policy", "max_tokens": characters // 3}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Apart, because a command's peak memory starts at that of the process which starts it.
        writer = multiprocessing.Process(target=write_source, args=(folder, case, count, characters, sent))
        writer.start()
        writer.join()
        source = next(folder.glob("prompts.*")).name
        recipe = write_recipe(
            folder,
            models=models,
            sources=[{"path": source}],
            difficulty={"rollouts": ROLLOUTS, "stop_early": False},
        )
        runs = [timed("build", recipe)]
        calls, output = sent[0], bytes_on_disk(folder / "build")
        kept = pl.read_parquet(folder / "build" / "ledger.parquet").filter(status="kept")["id"]
        runs += [timed("build", recipe), timed("plan", recipe), timed("explain", recipe, kept[0])]
        output = max(output, bytes_on_disk(folder / "build"))
    server.terminate()
    peaks = " | ".join(f"{run.gigabytes * 1000:,.0f}" for run in runs)
    print(
        f"| {case} | {count:,} | {len(kept):,} | {sent[1] / 1e6:,.0f} | {peaks} | {output / sent[1]:.2f} "
        f"| {runs[0].cpu_seconds:.0f} | {sent[0] - calls} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, default=400)
    parser.add_argument("--tokens", type=int, default=30_000, help="of each rollout, at 4 characters each")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--whole-only", action="store_true", help="leave out the builds at a tenth")
    options = parser.parse_args()
    # A fork after polars has started its threads can hang.
    multiprocessing.set_start_method("spawn")
    print(
        "| Case | Prompts | Shipped | Rollouts, MB | Build, MB | Second build | plan | explain "
        "| Output a byte | CPU s | Calls repeated |\n" + "|---" * 11 + "|"
    )
    for case in options.cases:
        for count in (options.prompts // 10, options.prompts)[options.whole_only :]:
            measure(case, count, options.tokens * CHARACTERS_A_TOKEN)


if __name__ == "__main__":
    main()
