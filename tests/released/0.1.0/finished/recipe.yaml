name: released
sources:
- path: prompts.jsonl
  license: apache-2.0
benchmarks:
- name: ours
  path: benchmark.jsonl
decontaminate:
  semantic: false
rubrics:
  trial:
    cases: 2
    pairs: 0
  responses: 6
  edits: edits.csv
difficulty:
  rollouts: 4
  keep:
  - 0
  - 1
export:
  validation: 0.3
budget:
  calls: 5000
curriculum:
  feedback:
    logs:
    - logs
models:
  default:
    base_url: http://localhost:8000/v1
    model: test-model
