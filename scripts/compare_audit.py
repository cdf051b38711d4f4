#!/usr/bin/env python3
"""Audit a shop keyspace and compare the report with its truth file.

    compare_audit.py KEYWARD TRUTH SCHEMA SOURCE... [AUDIT OPTIONS]

Any source that `keyward audit` takes will do. The keyspace needs 30,000 keys or more, for `promo` to be a storm.
"""

import argparse
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def comparisons(report: dict[str, Any], truth: dict[str, Any]) -> Iterator[tuple[str, object, object]]:
    """Yield what is compared, what the audit found, and what is true."""
    yield "complete", report["complete"], True
    yield "keys", report["totals"]["keys"], truth["keys"]
    yield "keys in all families", sum(family["keys"] for family in report["families"]), truth["keys"]

    declared = {family["name"]: family["keys"] for family in report["families"] if family["declared"]}
    for name in sorted(declared | truth["families"]):
        yield f"family {name}", declared.get(name, 0), truth["families"].get(name, 0)

    broken: Counter[str] = Counter()
    for finding in report["findings"]:
        broken[finding["rule"]] += finding["count"]
    for rule, count in truth["rules"].items():
        yield f"rule {rule}", broken[rule], count

    storms = {finding["family"] for finding in report["findings"] if finding["rule"] == "expiry-storm"}
    yield "families with an expiry storm", sorted(storms), ["promo"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("keyward")
    parser.add_argument("truth", type=Path)
    parser.add_argument("schema")
    parser.add_argument("source", nargs=argparse.REMAINDER)
    args = parser.parse_args()

    command = [args.keyward, "audit", *args.source, "-s", args.schema, "--format", "json", "--fail-on", "never"]
    audit = subprocess.run(command, check=False, stdout=subprocess.PIPE)
    if audit.returncode:
        print(f"the audit exited with {audit.returncode}")
        return 1
    rows = list(comparisons(json.loads(audit.stdout), json.loads(args.truth.read_bytes())))
    faults = [f"{what}: found {found}, expected {true}" for what, found, true in rows if found != true]
    print(*faults, f"{len(rows) - len(faults)}/{len(rows)} comparisons with the truth hold", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
