# House rules that steer the writer. `rubricmill rules recipe.yaml drafted.yaml` drafts some from the pairs.
# The rows are model-written. docs/rubric-inputs.md explains this recipe.
name: house-rules

sources:
  - path: prompts.jsonl

rubrics: {house_rules: rules.yaml}

models:
  default: {base_url: "http://localhost:8000/v1", model: my-model}
