#!/usr/bin/env bash
# Lints every shell script, found by its name or its first line.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

need shellcheck shellcheck shellcheck

scripts=()
while IFS= read -r -d '' file; do
  if [[ $file == *.sh ]] || grep -qE '^#!.*[/ ](ba)?sh\b' < <(head -n 1 -- "$file"); then
    scripts+=("$file")
  fi
done < <(project_files .)
shellcheck --external-sources -- "${scripts[@]}"
say "${#scripts[@]} shell scripts are clean"
