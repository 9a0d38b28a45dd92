# Your own rubrics as examples: the writer is shown the nearest three.
# The rows are model-written. docs/rubric-inputs.md explains this recipe.
name: own-rubrics

sources:
  - path: prompts.jsonl

rubrics:
  examples: examples.jsonl
  embedding_model: english   # nearest in meaning; without it, by shared words

models:
  default: {base_url: "http://localhost:8000/v1", model: my-model}
