#!/usr/bin/env bash
# Set up, then run the tests. The arguments are pytest's: -m "not notebooks" leaves out the slow ones.
set -euo pipefail

with_dev_tools=yes
# shellcheck source=scripts/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/scripts/setup.sh"

if [ -d "${IFONLY_DATA:-}" ]; then
  IFONLY_DATA=$(cd "$IFONLY_DATA" && pwd)
fi
cd "$root"
exec "$python" -m pytest "$@"
