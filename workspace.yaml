# Loads the recipe named by RUBRICMILL_RECIPE, or the demo's.
load_from:
  - python_module:
      module_name: pipelines.definitions
      location_name: rubricmill
      working_directory: .
