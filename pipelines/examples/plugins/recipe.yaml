# Your own writer, check and filter, from letter_plugins.py beside this file.
# The rows are model-written. docs/rubric-inputs.md explains this recipe.
name: plugins

sources:
  - path: prompts.jsonl

rubrics:
  writer: letter_plugins:write
  checks: [letter_plugins:has_no_placeholder]   # a trainer needs RUBRICMILL_CHECKS set to this name
  filters: [letter_plugins:drop_tone]

models:
  default: {base_url: "http://localhost:8000/v1", model: my-model}
