"""The embedded model on work shaped like a small build, beside `generate` of transformers in batches of 8.

python -m bench.embedded_model [--model HuggingFaceTB/SmolLM2-360M-Instruct] [--requests 16]
"""

import argparse
import asyncio
import time

from rubricmill.models import Models, gather
from rubricmill.recipe.models import EMBEDDED_MODEL, Model, ModelRoles

REPLY_TOKENS = 48
INSTRUCTIONS = "Read the account below with care, and weigh each of its claims against the others. " * 18


def prompts(count):
    """About 300 tokens that all share, then about 200 of their own."""
    return [
        INSTRUCTIONS
        + " ".join(f"On day {day}, crew {crew} sailed {day * crew % 97} miles." for day in range(14))
        + " Tell the story of this voyage at length."
        for crew in range(1, count + 1)
    ]


def with_rubricmill(name, texts):
    models = Models(ModelRoles(default=Model(local=name, max_tokens=REPLY_TOKENS)))
    asyncio.run(models.check(["policy"]))

    async def run():
        await gather(*(models.ask("policy", text) for text in texts))

    started = time.process_time()
    asyncio.run(run())
    (usage,) = models.usage()
    return time.process_time() - started, usage.prompt_tokens, usage.reply_tokens


def with_generate(name, texts):
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    started, read, written = time.process_time(), 0, 0
    for start in range(0, len(texts), 8):
        chats = [[{"role": "user", "content": text}] for text in texts[start : start + 8]]
        batch = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt", return_dict=True
        )
        output = model.generate(**batch, max_new_tokens=REPLY_TOKENS, do_sample=True, top_k=0)
        read += int(batch["attention_mask"].sum())
        written += int((output[:, batch["input_ids"].shape[1] :] != tokenizer.pad_token_id).sum())
    return time.process_time() - started, read, written


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=EMBEDDED_MODEL)
    parser.add_argument("--requests", type=int, default=16)
    options = parser.parse_args()
    for label, run in (("rubricmill", with_rubricmill), ("generate, fp32", with_generate)):
        seconds, read, written = run(options.model, prompts(options.requests))
        print(f"{label:15} {seconds:6.1f} CPU s for {read:,} prompt and {written:,} reply tokens", flush=True)


if __name__ == "__main__":
    main()
