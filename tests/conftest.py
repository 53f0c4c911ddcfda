import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from ifonly import places
from ifonly.data.dataset import load_dataset

settings.register_profile("seeded", derandomize=True, max_examples=100, deadline=None, database=None)
settings.load_profile("seeded")

# Taken out of the environment, so that only the tests that ask for the real files can see them.
_TASK_DATA = os.environ.pop("IFONLY_DATA", None)
os.environ.pop("IFONLY_OUT", None)


@pytest.fixture(scope="session")
def task_data():
    if not _TASK_DATA:
        pytest.skip("needs the task's files: set IFONLY_DATA")
    return Path(_TASK_DATA).resolve()


@pytest.fixture(scope="session")
def sample():
    return load_dataset("sample")


@pytest.fixture
def sample_copy(tmp_path):
    return Path(shutil.copytree(places.SAMPLE, tmp_path / "data"))


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    """Makes a folder with an untrained, two-layer encoder of the given family."""
    from helpers.backbones import write_tiny_backbone

    root = tmp_path_factory.mktemp("backbones")

    def make(family="roberta"):
        if not (root / family).exists():
            write_tiny_backbone(family, root / family)
        return root / family

    return make
