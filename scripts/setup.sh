# shellcheck shell=bash
# Sourced by run_all.sh and run_tests.sh. Installs what is missing, and sets $root, $venv and $python.
# It must work in bash 3.2, which is what macOS has.

root=$(CDPATH='' cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

fail() {
  echo "Error: $*" >&2
  exit 2
}

find_python() {
  local candidate
  for candidate in ${PYTHON:-python3 python3.13 python3.12 python3.11}; do
    if "$candidate" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  fail "ifonly needs Python 3.11, 3.12 or 3.13${PYTHON:+, which $PYTHON is not}. Install one, or name it in PYTHON."
}

# Prints nothing unless pip fails, and then the end of its output.
pip_install() {
  local output
  output=$("$python" -m pip install --quiet --disable-pip-version-check "$@" 2>&1) && return
  echo "$output" | tail -n 15 >&2
  return 1
}

# On Linux the default torch brings gigabytes of CUDA libraries, of no use without an NVIDIA GPU.
install_cpu_torch() {
  local torch
  torch=$(grep '^torch==' "$root/requirements.txt")
  pip_install --no-compile --no-deps --retries 1 --timeout 20 --index-url https://download.pytorch.org/whl/cpu "$torch" 2>/dev/null ||
    pip_install --no-compile --no-deps "$torch+cpu" 2>/dev/null ||
    echo "No CPU build of torch was found, so the larger default build is used." >&2
}

# The pinned torch and ONNX Runtime have no builds for other Macs, and pip would not say so plainly.
check_mac() {
  local processor release
  processor=$(uname -m)
  release=$(sw_vers -productVersion 2>/dev/null || echo unknown)
  if [ "$processor" != arm64 ] || ! [ "${release%%.*}" -ge 14 ] 2>/dev/null; then
    fail "On a Mac, ifonly needs Apple silicon and macOS 14 or later, but this is $processor with macOS $release." \
      "If the terminal runs under Rosetta, turn that off. Otherwise use Colab: see docs/colab.md."
  fi
}

# Succeeds if the step named $1 has run in this folder, and the files named after it have not changed since.
is_done() {
  [ "$(cat "$venv/.ifonly-$1" 2>/dev/null)" = "$(stamp "${@:2}")" ]
}

mark_done() {
  stamp "${@:2}" >"$venv/.ifonly-$1"
}

stamp() {
  (cd "$root" && echo "$root" && cksum "$@")
}

if [ -n "${COLAB_RELEASE_TAG:-}${KAGGLE_KERNEL_RUN_TYPE:-}" ]; then
  # Install into the runtime itself: its torch matches its GPU, and an upgrade would force a restart.
  venv=""
  python=$(find_python)
  # A plain install of ifonly lacks papermill, and all else that the notebooks need.
  if [ -n "${with_dev_tools:-}" ] || ! "$python" -P -c 'import ifonly.cli, papermill' 2>/dev/null; then
    echo "Adding what is missing to this runtime ..."
    IFONLY_EXTRAS="notebooks${with_dev_tools:+,dev}" "$python" "$root/scripts/host_install.py" ||
      fail "pip could not install ifonly; its message is above."
  fi
else
  venv="$root/.venv"
  python="$venv/bin/python"
  if [ "$(uname -s)" = Darwin ] && ! is_done main requirements.txt pyproject.toml; then
    check_mac
  fi
  # A virtual environment does not survive being moved, or losing the Python that made it.
  made_in=$(head -n 1 "$venv/.ifonly-main" 2>/dev/null || echo "$root")
  if [ ! -x "$python" ] || [ ! -x "$venv/bin/pip" ] || [ "$made_in" != "$root" ]; then
    system_python=$(find_python)
    "$system_python" -m venv --clear "$venv" ||
      fail "$system_python could not make $venv. On Debian and Ubuntu, install python3-venv."
  fi
  if ! is_done main requirements.txt pyproject.toml; then
    echo "Installing the libraries into $venv. This takes a few minutes, once."
    if [ "$(uname -s)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1; then
      install_cpu_torch
    fi
    pip_install --no-compile -r "$root/requirements.txt" -e "$root" ||
      fail "pip could not install them; its message is above."
    # With this variable set, Python does not cache bytecode, so every import would compile the module again.
    if [ -n "${PYTHONDONTWRITEBYTECODE:-}" ]; then
      # A file that fails to compile here is only slower to import.
      "$python" -m compileall -qq -j 0 -x 'site-packages/.*/tests/' "$venv/lib" >/dev/null 2>&1 || true
    fi
    mark_done main requirements.txt pyproject.toml
  fi
  if [ -n "${with_dev_tools:-}" ] && ! is_done dev requirements-dev.txt; then
    pip_install --no-compile -r "$root/requirements-dev.txt" ||
      fail "pip could not install the test tools; its message is above."
    mark_done dev requirements-dev.txt
  fi
fi

"$python" -P -m ifonly.models.spacy_model || exit 2
