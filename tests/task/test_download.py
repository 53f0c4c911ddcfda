"""Downloads, from a server on this machine."""

import hashlib
import shutil
import time
from email.utils import formatdate

import pytest
from helpers.serving import CUT, serve

from ifonly import places
from ifonly.errors import NoDataError
from ifonly.task import download
from ifonly.task.dataset import load_dataset
from ifonly.task.task_files import TASK_FILES, standard_path


@pytest.fixture
def server(sample_copy, tmp_path, monkeypatch):
    """Serve the sample in place of the organisers' repository."""
    hashes = {
        task_file: hashlib.sha256((sample_copy / standard_path(task_file)).read_bytes()).hexdigest()
        for task_file in TASK_FILES
    }
    with serve(sample_copy) as server:
        monkeypatch.setattr(download, "BASE_URL", server.url)
        monkeypatch.setattr(download, "SHA256", hashes)
        monkeypatch.setattr(places, "inputs_dir", lambda: tmp_path / "inputs")
        yield server


def test_missing_files_are_downloaded_once(server, sample):
    assert load_dataset().hash == sample.hash
    shutil.rmtree(server.folder)
    assert load_dataset().location == places.inputs_dir()


def test_a_download_with_the_wrong_hash_is_not_kept(server):
    (server.folder / standard_path((1, "train"))).write_text("tampered")
    with pytest.raises(NoDataError, match="hash is wrong"):
        load_dataset()
    assert not [path for path in places.inputs_dir().rglob("*") if path.is_file()]


def test_the_download_hashes_are_those_of_the_real_files(task_data):
    for task_file, expected in download.SHA256.items():
        assert hashlib.sha256((task_data / standard_path(task_file)).read_bytes()).hexdigest() == expected


def test_a_busy_server_and_a_cut_connection_are_retried_with_longer_waits(server, sample):
    server.failures = [(503, None), CUT, (429, None), None, (429, "7")]
    assert load_dataset().hash == sample.hash
    assert server.waits == [2, 4, 8, 7]


def test_retry_after_may_be_a_date(server):
    server.failures = [(429, formatdate(time.time() + 100, usegmt=True))]
    load_dataset()
    assert 50 < server.waits[0] <= 100


@pytest.mark.parametrize("failure", [(404, None), (429, "3600")])
def test_a_missing_file_or_a_long_wait_ends_the_download_at_once(server, failure):
    server.failures = [failure]
    with pytest.raises(NoDataError, match=str(failure[0])):
        load_dataset()
    assert server.waits == []


def test_after_a_failed_download_the_same_command_fetches_only_the_rest(server, sample):
    server.failures = [None, *[CUT] * 6]
    with pytest.raises(NoDataError, match="Run the same command again to resume"):
        load_dataset()
    (server.folder / standard_path(TASK_FILES[0])).unlink()
    assert load_dataset().hash == sample.hash
