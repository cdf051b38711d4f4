#!/usr/bin/env bash
# Each Chinese page has the code blocks of its English page, but for comments, and the two link to each other.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

# Prints a page's code blocks, without the comments at the ends of their lines.
code_blocks() { awk '/^ *```/ { inside = !inside } inside { sub(/ +# .*/, ""); print }' "$1"; }

pages=0
while IFS= read -r -d '' chinese; do
  english=${chinese%.zh-CN.md}.md
  grep -qF "](${chinese##*/})" "$english" || die "$english has no link to $chinese"
  grep -qF "](${english##*/})" "$chinese" || die "$chinese has no link to $english"
  diff -u --label "$english" --label "$chinese" <(code_blocks "$english") <(code_blocks "$chinese") ||
    die "the code blocks of $chinese differ from those of $english"
  pages=$((pages + 1))
done < <(project_files '*.zh-CN.md')
((pages > 0)) || die "no Chinese page was found"
say "$pages Chinese pages have the commands and output of the English ones"
