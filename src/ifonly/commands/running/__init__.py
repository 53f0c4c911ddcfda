"""The steps and the messages of `ifonly run` and `ifonly list`, which import them only when they run."""
