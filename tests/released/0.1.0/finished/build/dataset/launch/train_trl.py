"""GRPO with TRL. Set MODEL as you need; any field of GRPOConfig can be given as an argument."""
# Set RUBRICMILL_JUDGE_BASE_URL to the address that serves the judge.

import os
from pathlib import Path

from datasets import load_dataset
from transformers import HfArgumentParser
from trl import GRPOConfig, GRPOTrainer

from rubricmill import reward

dataset = os.environ.get("DATASET") or str(Path(__file__).absolute().parents[1])

parser = HfArgumentParser(GRPOConfig)
parser.set_defaults(
    output_dir="grpo",
    num_train_epochs=1,
    num_generations=8,
    per_device_train_batch_size=8,
    gradient_accumulation_steps=max(4 // int(os.environ.get("WORLD_SIZE", 1)), 1),
    shuffle_dataset=True,
    max_completion_length=4096,
    temperature=1.0,
    top_p=1.0,
)
(config,) = parser.parse_args_into_dataclasses()
trainer = GRPOTrainer(
    model=os.environ.get("MODEL") or 'test-model',
    reward_funcs=reward.trl_reward,
    args=config,
    train_dataset=load_dataset(dataset, split="train"),
)
trainer.train()
trainer.save_model()
