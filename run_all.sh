#!/usr/bin/env bash
# Set up, then run a profile. The arguments are those of `ifonly run`: see ./run_all.sh --help.
set -euo pipefail

# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/scripts/setup.sh"

# In the background, so that a signal to this script reaches the runner at once.
"$python" -P -m ifonly run "$@" &
runner=$!
trap 'kill -TERM "$runner" 2>/dev/null; wait "$runner" || true; exit 130' INT TERM
status=0
wait "$runner" || status=$?

# Status 2 is a mistake in the arguments, and its message should be the last thing on the screen.
if [ "$status" -le 1 ] && [ -n "$venv" ]; then
  echo
  printf 'To reach ifonly:        source %q && ifonly --help\n' "$venv/bin/activate"
  printf 'To open the notebooks:  %q lab %q\n' "$venv/bin/jupyter" "$root/notebooks"
  echo "                        (they read the data from IFONLY_DATA, or else from inputs/)"
elif [ "$status" -le 1 ]; then
  printf '\nThe ifonly command is installed (try !ifonly --help). The notebooks are in %s\n' "$root/notebooks"
fi
exit "$status"
