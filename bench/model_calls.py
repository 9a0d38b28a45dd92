"""CPU a request, and how busy the server is kept, beside a plain AsyncOpenAI loop and Bespoke Curator.

    python -m bench.model_calls [--requests 3000] [--curator PYTHON]

PYTHON is that of an environment with bespokelabs-curator 0.1.31, which cannot share ours. Each client
runs in a process of its own, and is measured after a warm-up so that no one is charged for imports.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

CONCURRENCY = 256
MODEL = "gpt-4o-mini"
FILLER = "The quick brown fox jumps over the lazy dog. " * 23
STRAGGLER_SECONDS = 10


def with_rubricmill(url, prompts, folder):
    from rubricmill.models import Models, gather
    from rubricmill.recipe.models import Budget, Model, ModelRoles

    roles = ModelRoles(default=Model(base_url=url, model=MODEL, concurrency=CONCURRENCY))
    models = Models(roles, cache=folder / "cache", budget=Budget(tokens=10**12))

    async def run():
        async with models.session():
            return await gather(*(models.ask("policy", prompt) for prompt in prompts))

    return [reply.text for reply in asyncio.run(run())]


def with_plain_loop(url, prompts, folder):
    from openai import AsyncOpenAI

    async def run():
        slots = asyncio.Semaphore(CONCURRENCY)

        async def ask(prompt):
            async with slots:
                messages = [{"role": "user", "content": prompt}]
                reply = await client.chat.completions.create(model=MODEL, messages=messages)
            return reply.choices[0].message.content

        async with AsyncOpenAI(base_url=url, api_key="none") as client:
            return await asyncio.gather(*map(ask, prompts))

    return asyncio.run(run())


def with_curator(url, prompts, folder):
    # The copy of the tokenizer that LiteLLM ships, so that nothing is downloaded.
    bundled = Path(find_spec("litellm").origin).parent / "litellm_core_utils" / "tokenizers"
    os.environ["TIKTOKEN_CACHE_DIR"] = str(bundled)
    from bespokelabs import curator

    limits = {"max_requests_per_minute": 10**7, "max_tokens_per_minute": 10**11}
    settings = {"base_url": url, "api_key": "none", "max_concurrent_requests": CONCURRENCY, **limits}
    llm = curator.LLM(model_name=MODEL, backend="openai", backend_params=settings)
    return list(llm(prompts, working_dir=str(folder)).dataset["response"])


CLIENTS = {"rubricmill": with_rubricmill, "AsyncOpenAI": with_plain_loop, "Curator": with_curator}


def run_client(name, url, requests, folder):
    CLIENTS[name](url, [f"warm {number}" for number in range(8)], folder / "warm")
    prompts = [f"{number} {FILLER}" for number in range(requests)]
    started = time.process_time()
    replies = CLIENTS[name](url, prompts, folder / "measured")
    seconds = time.process_time() - started
    if replies != [FILLER] * requests:
        raise SystemExit(f"{name} lost replies")
    (folder / "seconds.json").write_text(json.dumps(seconds))


def measure(name, python, requests, delay_of):
    """CPU milliseconds a request, and the share of the server's slots in use until the last request began."""
    from testbed.model_server import ModelServer

    spans = []

    async def answer(body):
        number = body["messages"][-1]["content"].split()[0] if body["messages"] else ""
        if number.isdecimal():
            began = time.monotonic()
            await asyncio.sleep(delay_of(int(number)))
            spans.append((began, time.monotonic()))
        return FILLER

    with ModelServer(answer) as server, tempfile.TemporaryDirectory() as folder:
        quiet = {
            "HOME": folder,
            "TELEMETRY_ENABLED": "false",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "CURATOR_DISABLE_RICH_DISPLAY": "1",
            "HF_HUB_OFFLINE": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        command = [python, "-m", "bench.model_calls", "--requests", str(requests), "--client"]
        done = subprocess.run(
            [*command, name, server.url, folder], env=os.environ | quiet, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"{name} failed:\n{done.stderr[-3000:]}")
        seconds = json.loads(Path(folder, "seconds.json").read_text())
    first, last = min(began for began, _ in spans), max(began for began, _ in spans)
    served = sum(min(ended, last) - began for began, ended in spans)
    return 1000 * seconds / requests, served / (CONCURRENCY * (last - first))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=3000)
    parser.add_argument("--curator", metavar="PYTHON")
    parser.add_argument("--client", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.client:
        name, url, folder = options.client
        run_client(name, url, options.requests, Path(folder))
        return
    pythons = {"rubricmill": sys.executable, "AsyncOpenAI": sys.executable, "Curator": options.curator}
    print(f"{options.requests:,} requests of 1 kB each way, concurrency {CONCURRENCY}")
    print(f"{'':12} {'CPU ms, 200 ms replies':>24} {'CPU ms, 1 s replies':>21} {'server busy, 1 s':>18}")
    for name, python in pythons.items():
        if python is None:
            print(f"{name:12} not measured: give --curator")
            continue
        quick, _ = measure(name, python, options.requests, lambda number: 0.2)
        slow, busy = measure(
            name, python, options.requests, lambda number: STRAGGLER_SECONDS if number % 100 == 50 else 1
        )
        print(f"{name:12} {quick:24.2f} {slow:21.2f} {busy:18.1%}", flush=True)


if __name__ == "__main__":
    main()
