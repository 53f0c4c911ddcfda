"""Plan a profile's runs as `ifonly run` does, without data."""

from ifonly.runs.plan import apply_settings, check_needs, choose, make_folds


def plan(profile, only=(), settings=(), folds=False):
    chosen = apply_settings(choose(profile, only), profile, settings)
    check_needs(chosen, profile)
    return make_folds(chosen, profile, folds)
