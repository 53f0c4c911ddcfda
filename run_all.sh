#!/usr/bin/env bash
# Set up, then run a profile. The arguments are those of `ifonly run`: see ./run_all.sh --help.
set -euo pipefail

# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/scripts/setup.sh"

if [ -n "$venv" ]; then
  IFONLY_FAREWELL=$(
    printf 'To try your own text:   source %q && ifonly predict FILE\n' "$venv/bin/activate"
    printf 'To open the notebooks:  %q lab %q\n' "$venv/bin/jupyter" "$root/notebooks"
    echo "                        (they read the data from IFONLY_DATA, or else from inputs/)"
  )
else
  IFONLY_FAREWELL="The ifonly command is installed (try !ifonly --help). The notebooks are in $root/notebooks"
fi
export IFONLY_FAREWELL

# With exec, a signal to this script is a signal to the runner, SIGKILL included.
exec "$python" -P -m ifonly run "$@"
