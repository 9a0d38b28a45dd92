# Criteria on the steps to the answer, so that a leap to it scores below a derivation.
# The rows are model-written. docs/rubric-inputs.md explains this recipe.
name: process

sources:
  - path: prompts.jsonl
    rubrics: {process: true}

models:
  default: {base_url: "http://localhost:8000/v1", model: my-model}
