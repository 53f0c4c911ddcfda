"""A labelled table in which every sentence has one near-copy."""

import pandas as pd

REPOST = "RT @someone: "


def posts_and_reposts():
    posts = [" ".join(f"{letter}{number}" for letter in "abcdefghij") for number in range(100)]
    rows = [(prefix + post, number % 2) for number, post in enumerate(posts) for prefix in ("", REPOST)]
    return pd.DataFrame(rows, columns=["sentence", "label"])
