# The demo. Its prompts and its benchmark are model-written. Among the prompts stand a copy,
# a broken line, and a benchmark item in other words.
name: demo
sources:
  - {path: prompts.jsonl, name: demo, license: apache-2.0}
benchmarks:
  - {name: demo-benchmark, path: benchmark.jsonl}
models:
  default: {local: HuggingFaceTB/SmolLM2-360M-Instruct}
  policy: {local: HuggingFaceTB/SmolLM2-360M-Instruct, max_tokens: 64}
rubrics:
  on_fail: mark       # so small a judge fails most tests; with a real one, leave this at drop
  effort: quick
  small_models: [writer, judge]   # ask them for less; with real ones, leave this out
  embedding_model: english
  max_criteria: 3
  responses: 4
  trial: {cases: 1, pairs: 1}
difficulty:
  rollouts: 4
  keep: [0, 1]        # every prompt; a real build keeps those that are neither too easy nor too hard
export: {validation: 0.1}
