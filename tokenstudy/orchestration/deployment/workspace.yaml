# The location keeps its default name. The daemon launches what `dagster ... -m tokenstudy.definitions` has queued only if
# the two agree.
load_from:
  - python_module: tokenstudy.definitions
