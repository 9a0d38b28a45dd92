"""How many groups of fresh rollouts give no gradient, in the selected prompts and in the whole pool.

A real build measures a random sample of IFEval and SVAMP with the embedded model. Then every prompt gets a
group of samples that the build never saw.
"""

import argparse
import asyncio
import os
import tempfile
import time
from pathlib import Path

import polars as pl
import yaml

from rubricmill.build import Build
from rubricmill.core.records import RoutedPrompt
from rubricmill.core.schema import records_of
from rubricmill.models import gather
from rubricmill.recipe.loading import load_recipe
from rubricmill.reward.grading import score
from rubricmill.reward.spec import make_spec
from rubricmill.stages.shared.judging.agreement import wilson_interval
from rubricmill.stages.shared.rollouts import rollout
from testbed.public_data import DATA

GROUP = 8
FIRST_FRESH_SAMPLE = 1000


def recipe_in(folder, options):
    each = options.prompts // 2
    recipe = {
        "name": "groups",
        "sources": [
            {"name": "ifeval", "path": str(DATA / "ifeval" / "input_data.jsonl.gz"), "sample": each},
            {
                "name": "svamp",
                "path": str(DATA / "svamp" / "SVAMP.json.gz"),
                "columns": {"prompt": "{Body} {Question}", "answer": "Answer"},
                "sample": each,
            },
        ],
        "decontaminate": {"semantic": False},
        "reward": {"checks_alone": True},
        "difficulty": {"rollouts": options.rollouts},
        "models": {"policy": {"local": options.model, "max_tokens": options.max_tokens}},
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    return load_recipe(folder / "recipe.yaml")


async def fresh_groups(context):
    models = context.models

    async def group(prompt):
        spec = make_spec(prompt, [], context.recipe.reward, models, context.templates)
        samples = range(FIRST_FRESH_SAMPLE, FIRST_FRESH_SAMPLE + GROUP)
        responses = await gather(*(rollout(models, prompt.id, prompt.rendered, sample) for sample in samples))
        rewards = {(await score(spec, response.text, models)).score for response in responses}
        return {"id": prompt.id, "source": prompt.source, "all_equal": len(rewards) == 1}

    prompts = records_of(RoutedPrompt, context.table("tested_prompts").scan().collect())
    async with models.session():
        with models.calling("fresh_groups"):
            return pl.DataFrame(await gather(*map(group, prompts)))


def share(groups):
    if groups.is_empty():
        return "none"
    equal = groups["all_equal"].sum()
    low, high = wilson_interval(equal / groups.height, groups.height)
    return f"{equal}/{groups.height} = {equal / groups.height:.0%} ({low:.0%} to {high:.0%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, default=80)
    parser.add_argument("--rollouts", type=int, default=8)
    parser.add_argument("--max-tokens", type=int, default=256)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--folder", type=Path, help="keep the build here, so that a second run resumes it")
    options = parser.parse_args()
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    with tempfile.TemporaryDirectory() as temporary:
        build = Build(recipe_in(options.folder or Path(temporary), options))
        build.run(until="shards")
        groups = asyncio.run(fresh_groups(build.context))
        selected = groups.join(build.ledger().filter(status="kept"), on="id", how="semi")
        facts = build.context.store.built("difficulty").facts
    print(f"{facts['rollouts']} rollouts measured the pool; {facts['cut_off']} were cut off")
    print("groups whose rewards are all equal, with 95% intervals:")
    for sources in (["ifeval"], ["svamp"], ["ifeval", "svamp"]):
        among = pl.col("source").is_in(sources)
        print(f"  {sources}: pool {share(groups.filter(among))}, selected {share(selected.filter(among))}")
    ratio = selected["all_equal"].mean() / groups["all_equal"].mean()
    print(f"ratio {ratio:.2f} (target: at most 0.5); {time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
