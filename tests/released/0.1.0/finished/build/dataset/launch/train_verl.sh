#!/usr/bin/env bash
# GRPO with verl 0.9. Set MODEL and GPUS as you need; further arguments go to verl.
set -euo pipefail
DATASET=${DATASET:-$(cd "$(dirname "$0")/.." && pwd)}
[ -n "${MODEL:-}" ] || MODEL=test-model
: "${RUBRICMILL_JUDGE_LOCAL:-${RUBRICMILL_JUDGE_BASE_URL:?Set it to the address that serves the judge}}"

python3 -m verl.trainer.main_ppo \
  algorithm.adv_estimator=grpo \
  data.train_files="['$DATASET/data/train-00000.parquet']" \
  data.val_files="['$DATASET/data/validation-00000.parquet']" \
  data.train_batch_size=4 \
  data.max_prompt_length=512 \
  data.max_response_length=4096 \
  data.shuffle=true \
  reward.custom_reward_function.path=pkg://rubricmill.reward \
  reward.custom_reward_function.name=compute_score \
  actor_rollout_ref.model.path="$MODEL" \
  actor_rollout_ref.actor.ppo_mini_batch_size=4 \
  actor_rollout_ref.actor.use_dynamic_bsz=true \
  actor_rollout_ref.actor.ppo_max_token_len_per_gpu=16384 \
  actor_rollout_ref.rollout.name=vllm \
  actor_rollout_ref.rollout.tensor_model_parallel_size=1 \
  actor_rollout_ref.rollout.n=8 \
  actor_rollout_ref.rollout.temperature=1.0 \
  actor_rollout_ref.rollout.top_p=1.0 \
  trainer.n_gpus_per_node="${GPUS:-1}" \
  trainer.nnodes=1 \
  trainer.total_epochs=1 \
  trainer.save_freq=50 \
  trainer.test_freq=10 \
  trainer.logger='[console]' \
  "$@"
