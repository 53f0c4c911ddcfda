"""Profiles, the papermill runner, run folders, the reference and the report."""
