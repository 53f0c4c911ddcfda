"""The steps and the messages of `ifonly run`, `submit` and `list`, which import them only when they run."""
