"""Download with retries, and fetch the task's files from the organisers' repository."""

import hashlib
import ssl
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from urllib.error import ContentTooShortError, HTTPError
from urllib.request import urlopen

import certifi
import tenacity
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from ifonly.errors import NoDataError
from ifonly.files import write_whole
from ifonly.task.task_files import TaskFile, standard_path

REPOSITORY = "https://github.com/arielsho/SemEval-2020-Task-5"
BASE_URL = (
    "https://raw.githubusercontent.com/arielsho/SemEval-2020-Task-5/7b1a1259bcf31dee6302c47a3958ae705c97e6ae"
)
SHA256: dict[TaskFile, str] = {
    (1, "train"): "619e0f1c5e1e8c30f5247a8d4a0268166090d6259f366471a0eb35b4115a6eb6",
    (1, "test"): "ceb67e435b69e783e8c600924629a6e34a143dae5e844b0a05345e4e88f8a229",
    (2, "train"): "26205118abbb27fe4e1f22642da9c8fc57f6ca6518f9be2cc6bfdb5b3b3849d5",
    (2, "test"): "8d512e35ba343bb0b87cff7fce04633c59296f73a22416ae3dfdfd03b1a9b10b",
}

NETWORK_ERRORS = (OSError, HTTPException)
HOW_TO_RESUME = "Run the same command again to resume: the files that have arrived are kept."
_CUT_CONNECTION = (ConnectionResetError, TimeoutError, IncompleteRead, ContentTooShortError, ssl.SSLEOFError)
_ATTEMPTS, _LONGEST_WAIT = 6, 300  # The wait is in seconds.


def _is_temporary(error: BaseException) -> bool:
    """Tell a busy server or a cut connection from a missing file, or from having no network at all."""
    if isinstance(error, HTTPError):
        return error.code in (429, 500, 502, 503, 504)
    return isinstance(error, _CUT_CONNECTION) or isinstance(error.__context__, ConnectionResetError)


def _seconds_to_wait(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    if isinstance(error, HTTPError) and (retry_after := error.headers["Retry-After"]):
        with suppress(InvalidHeader):
            return Retry().parse_retry_after(retry_after)
    return tenacity.wait_exponential(multiplier=2)(state)


with_retries = tenacity.retry(
    retry=tenacity.retry_if_exception(_is_temporary),
    wait=_seconds_to_wait,
    stop=lambda state: state.attempt_number == _ATTEMPTS or state.upcoming_sleep > _LONGEST_WAIT,
    before_sleep=lambda state: print(
        f"A download failed. Trying again in {state.upcoming_sleep:.0f} seconds.", file=sys.stderr
    ),
    reraise=True,
)


@with_retries
def fetch(url: str) -> bytes:
    with urlopen(url, timeout=20, context=_ssl_context()) as response:
        return response.read()


@cache
def _ssl_context() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())  # On macOS, python.org's Python has no certificates.
    return context


def download(task_files: Iterable[TaskFile], folder: Path) -> None:
    """Fetch the task's files into `folder`. A file appears only once it is whole and its hash is right."""
    for task_file in task_files:
        target = folder / standard_path(task_file)
        try:
            content = fetch(f"{BASE_URL}/{standard_path(task_file)}")
            if hashlib.sha256(content).hexdigest() != SHA256[task_file]:
                raise OSError("its SHA-256 hash is wrong")
        except NETWORK_ERRORS as error:
            raise NoDataError(
                f"The task's data was not found, and {target.name} could not be downloaded ({error}). "
                f"{HOW_TO_RESUME}\nOr get the files from {REPOSITORY} or Zenodo record 3932442, and put "
                f"them, zipped or not, in {folder}. Or name their folder with --data."
            ) from None
        write_whole(target, content)
