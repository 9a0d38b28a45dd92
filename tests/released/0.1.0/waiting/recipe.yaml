name: waiting
sources:
- path: prompts.jsonl
decontaminate:
  semantic: false
difficulty:
  rollouts: 4
  keep:
  - 0
  - 1
budget:
  calls: 20
models:
  default:
    model: test-model
    batch: files
