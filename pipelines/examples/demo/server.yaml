# The demo with a server. `rubricmill demo --base-url URL --model NAME` builds this in place of recipe.yaml,
# into the same folder, so the two share the policy's rollouts. All of its data is model-written.
name: demo
sources:
  - name: sums
    path: prompts.jsonl
    license: apache-2.0
    system: Work step by step. End with "The answer is" and the number.
  - {name: rubrics, path: rubrics.jsonl, license: apache-2.0}
  # These have no rubric, so the build writes one for each.
  - {name: open, path: open-prompts.jsonl, license: apache-2.0}
benchmarks:
  - {name: demo-benchmark, path: benchmark.jsonl}
models:
  # The writer, the critic and the judge. The command's flags set these three values, and change nothing else.
  default:
    base_url: "http://localhost:8000/v1"
    model: my-model
    api_key_env: null
  policy: {local: HuggingFaceTB/SmolLM2-360M-Instruct, temperature: 0.5, max_tokens: 96}
budget: {calls: 600}   # for one run, with the embedded model's calls counted too
rubrics: {max_criteria: 7}
difficulty: {rollouts: 6, stop_early: false}
grow:
  compose: {count: 3, longest: 2}
export: {validation: 0.001}  # just one row, since nothing is grown from validation
gates: {min_rows_ratio: 0}   # so that your edits may shrink the dataset
