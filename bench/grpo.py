"""A short real GRPO run, on a dataset that the pipeline builds from prompts with checkable rules.

python -m bench.grpo [--steps N] [--output FOLDER]
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import time
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REPLY_TOKENS = 24
SUBJECTS = (
    "rain,the ocean,bread,a library,winter,a violin,the moon,coffee,a desert,bicycles,a garden,trains,chess,"
    "a volcano,honey,a lighthouse,autumn,a market,owls,a bridge,tea,a forest,kites,a castle,snow,a river,"
    "maps,a museum,candles,an island,horses,a clock,thunder,a bakery,whales,a village,pottery,a comet,"
    "lemons,a cave"
)
TASKS = ("Describe {}.", "Say something interesting about {}.", "What do people like about {}?")
WORDS = ("bright", "quiet", "small", "beautiful", "simple", "old")


def rules(chance):
    """What a prompt may demand: its sentence, the check's id, and the check's arguments."""
    word, most = chance.choice(WORDS), chance.choice((12, 15, 18))
    short = {"relation": "less than", "num_words": most}
    return [
        ("Do not use any commas.", "punctuation:no_comma", {}),
        (f"Use fewer than {most} words.", "length_constraints:number_words", short),
        (f'Include the word "{word}".', "keywords:existence", {"keywords": [word]}),
    ]


def prompts():
    """Each has two rules, and a least length so that saying next to nothing does not win."""
    chance = random.Random(0)
    least = (
        "Use at least 5 words.",
        "length_constraints:number_words",
        {"relation": "at least", "num_words": 5},
    )
    for subject in SUBJECTS.split(","):
        for task in TASKS:
            sentences, names, arguments = zip(*chance.sample(rules(chance), 2), least, strict=True)
            prompt = " ".join([task.format(subject), *sentences])
            yield {"prompt": prompt, "instruction_id_list": names, "kwargs": arguments}


def build(folder):
    from rubricmill.build import Build
    from rubricmill.recipe.loading import load_recipe

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "prompts.jsonl").write_text("".join(json.dumps(row) + "\n" for row in prompts()))
    recipe = {
        "name": "rules",
        "sources": [{"path": "prompts.jsonl"}],
        "decontaminate": {"semantic": False},
        "models": {"default": {"local": MODEL, "max_tokens": REPLY_TOKENS}},
        # So small a model cannot judge whether the task was done.
        "reward": {"checks_alone": True},
        # No prompt is chosen by the policy's own rollouts, so the held-out ones are a fair sample.
        "difficulty": {"rollouts": 0},
        "export": {"validation": 0.25},
    }
    (folder / "recipe.yaml").write_text(json.dumps(recipe))
    Build(load_recipe(folder / "recipe.yaml")).run()
    return folder / "build" / "dataset"


def trainer_of(rows, folder, **settings):
    from trl import GRPOConfig, GRPOTrainer

    from rubricmill import reward

    config = GRPOConfig(
        output_dir=str(folder / "trained"),
        max_completion_length=REPLY_TOKENS,
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        save_strategy="no",
        report_to="none",
        logging_steps=5,
        disable_tqdm=True,
        **settings,
    )
    return GRPOTrainer(MODEL, reward_funcs=reward.trl_reward, args=config, train_dataset=rows)


def held_out(model, tokenizer, rows, samples):
    """For each prompt: its mean reward, the share of its samples that obey every rule, and one of them."""
    import torch

    from rubricmill import reward

    torch.manual_seed(1)
    model.eval()
    results = []
    for row in rows:
        inputs = tokenizer.apply_chat_template(row["prompt"], add_generation_prompt=True, return_tensors="pt")
        sampling = {"do_sample": True, "temperature": 1.0, "top_k": 0, "num_return_sequences": samples}
        tokens = model.generate(**inputs, max_new_tokens=REPLY_TOKENS, use_cache=True, **sampling)
        texts = tokenizer.batch_decode(tokens[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        scores = asyncio.run(reward.trl_reward(completions=texts, extra_info=[row["extra_info"]] * samples))
        results.append((statistics.fmean(scores), scores.count(1) / samples, texts[0]))
    return results


def with_interval(values):
    """The mean, and its 95% interval."""
    return f"{statistics.fmean(values):.3f} ± {1.96 * statistics.stdev(values) / len(values) ** 0.5:.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--samples", type=int, default=4, help="for each held-out prompt")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "out" / "grpo")
    options = parser.parse_args()

    from datasets import load_dataset

    started = time.process_time()
    dataset = load_dataset(str(build(options.output)), cache_dir=str(options.output / "datasets"))
    sizes = {"num_generations": 6, "per_device_train_batch_size": 12}
    trainer = trainer_of(
        dataset["train"], options.output, max_steps=options.steps, learning_rate=3e-5, **sizes
    )
    rows = list(dataset["validation"])
    before = held_out(trainer.model, trainer.processing_class, rows, options.samples)
    trainer.train()
    after = held_out(trainer.model, trainer.processing_class, rows, options.samples)

    print(f"\n{len(dataset['train'])} training prompts, {len(rows)} held out, {options.steps} steps")
    for place, name in enumerate(("reward", "obeys every rule")):
        old, new = ([result[place] for result in results] for results in (before, after))
        gain = with_interval([b - a for a, b in zip(old, new, strict=True)])
        print(f"{name}: before {with_interval(old)}, after {with_interval(new)}, gain {gain}")
    for row, old, new in list(zip(rows, before, after, strict=True))[:5]:
        print(f"\n{row['prompt'][-1]['content']}\n  before: {old[2]!r}\n  after:  {new[2]!r}")
    print(f"\n{time.process_time() - started:.0f} CPU seconds")


if __name__ == "__main__":
    main()
