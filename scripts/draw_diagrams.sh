#!/usr/bin/env bash
# Draw each diagram in notebooks/diagrams/ from its source. This needs Graphviz.
set -euo pipefail

for source in "$(dirname "${BASH_SOURCE[0]}")"/../notebooks/diagrams/*.dot; do
  dot -Tpng "$source" -o "${source%.dot}.png"
done
