import json

import pandas as pd
import pytest


@pytest.fixture
def saved(tmp_path):
    def save(rows, suffix=".csv"):
        path = tmp_path / f"labels{suffix}"
        if suffix == ".csv":
            pd.DataFrame(rows).to_csv(path, index=False)
        else:
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return save
