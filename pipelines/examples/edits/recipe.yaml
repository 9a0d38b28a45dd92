# People's edits: one rubric approved, one edited and one rejected. `rubricmill sheet` exports such a file.
# The rows are model-written. docs/rubric-inputs.md explains this recipe.
name: edits

sources:
  - path: prompts.jsonl

rubrics: {edits: edits.csv}

models:
  default: {base_url: "http://localhost:8000/v1", model: my-model}
