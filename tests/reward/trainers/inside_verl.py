"""Run by verl's own Python. It scores every row through verl's config, dataset class and reward manager.

Usage: inside_verl.py RESPONSES_JSON RESULTS_JSON OVERRIDE...
"""

import asyncio
import json
import sys
from pathlib import Path

import numpy as np
import torch
import verl
from hydra import compose, initialize_config_dir
from transformers import AutoTokenizer
from verl.trainer.ppo.reward import load_reward_manager
from verl.utils.dataset.rl_dataset import RLHFDataset


async def scored(manager, tokenizer, row, response):
    tokens = torch.tensor([[*tokenizer.encode(response), tokenizer.eos_token_id]])
    columns = {
        name: np.array([row[name]], dtype=object) for name in ("data_source", "reward_model", "extra_info")
    }
    batch = verl.DataProto.from_dict(
        {"responses": tokens, "attention_mask": torch.ones_like(tokens)}, columns
    )
    return await manager.run_single(batch)


async def main(responses_file, results_file, *overrides):
    with initialize_config_dir(str(Path(verl.__file__).parent / "trainer" / "config"), version_base=None):
        config = compose("ppo_trainer", list(overrides))
    tokenizer = AutoTokenizer.from_pretrained(config.actor_rollout_ref.model.path)
    manager = load_reward_manager(config, tokenizer)
    responses = json.loads(Path(responses_file).read_text())
    results = {}
    for files in (config.data.train_files, config.data.val_files):
        rows = RLHFDataset(files, tokenizer, config.data)
        for row in (rows[place] for place in range(len(rows))):
            name = row["extra_info"]["id"]
            results[name] = await asyncio.gather(
                *(scored(manager, tokenizer, row, each) for each in responses[name])
            )
    Path(results_file).write_text(json.dumps(results))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
