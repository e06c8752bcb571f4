load_from:
  - python_module:
      module_name: tokenstudy.definitions
      location_name: tokenstudy
