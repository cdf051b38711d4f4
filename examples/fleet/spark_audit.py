"""Audit each instance of a fleet as a Spark task, and join the reports into one.

keyward, the schema and the sources must be at the same paths on the driver and on every worker. An s3:// source needs
the AWS variables on all of them. The exit code is that of `keyward audit`.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from pyspark import SparkConf, SparkContext


def audit(command: list[str], source: str) -> bytes:
    """Return the JSON report of one instance, or nothing if it could not be read."""
    words = [*command, "--format", "json", "--fail-on", "never", "--", source]
    run = subprocess.run(words, stdout=subprocess.PIPE, check=False)
    if run.returncode < 0:
        raise RuntimeError(f"keyward was ended by signal {-run.returncode}")  # Spark tries the task again.
    return run.stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="one for each instance; it may be NAME=SOURCE")
    parser.add_argument("-o", "--output", required=True, help="a file or s3:// object, whose ending gives the format")
    parser.add_argument("-s", "--schema", help="without it, families are inferred")
    parser.add_argument("--fail-on", default="error", help="as for keyward audit")
    parser.add_argument("--keyward", default="keyward", help="the path of the program")
    args = parser.parse_args()
    command = [args.keyward, "audit"]
    schema = ["--schema", args.schema] if args.schema else ["--no-schema"]

    with SparkContext(conf=SparkConf().setAppName("keyward audit")) as spark:
        tasks = spark.parallelize(args.sources, len(args.sources))
        reports = tasks.map(partial(audit, command + schema)).collect()

    with tempfile.TemporaryDirectory() as folder:
        parts = []
        for index, (source, report) in enumerate(zip(args.sources, reports, strict=True)):
            saved = Path(folder, f"{index}.json")
            saved.write_bytes(report)
            # An instance that failed is tried once more here, so that the joined report names it and the cause.
            parts.append(str(saved) if report else source)
        options = ["--output", args.output, "--fail-on", args.fail_on, *([] if all(reports) else schema)]
        return subprocess.run([*command, *options, "--", *parts], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
