# The demo. All of its data is model-written. Edit any file, and run `rubricmill demo` again.
name: demo
sources:
  # Among these stand a copy, a benchmark item in other words, and a row with a wrong answer.
  - name: sums
    path: prompts.jsonl
    license: apache-2.0
    system: Work step by step. End with "The answer is" and the number.
  # Each of these comes with its rubric, and with rated responses to test the rubric on.
  - {name: rubrics, path: rubrics.jsonl, license: apache-2.0}
benchmarks:
  - {name: demo-benchmark, path: benchmark.jsonl}
models:
  policy: {local: HuggingFaceTB/SmolLM2-360M-Instruct, temperature: 0.5, max_tokens: 96}
# The embedded model is too small to judge, so code decides every criterion. server.yaml has a judge.
reward: {checks_alone: true}
rubrics:
  trial: {cases: 0, pairs: 0}
  responses: 5            # only the rated ones, so that no model has to rank any
  all_probes_share: 1     # every kind of junk, which costs nothing here
difficulty: {rollouts: 6, stop_early: false}
grow:
  compose: {count: 3, longest: 2}
export: {validation: 0.001}  # just one row, since nothing is grown from validation
gates: {min_rows_ratio: 0}   # so that your edits may shrink the dataset
