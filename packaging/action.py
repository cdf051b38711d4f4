"""The GitHub Action in action.yml: installs keyward, puts it on PATH for later steps, and runs it with `args`."""

import hashlib
import os
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# keyward's exit code for a job that could not be finished. Python's own 1 would read as "findings".
INCOMPLETE = 2


def install(wheel: str) -> Path:
    """Returns the binary. A job that uses the action twice installs it once."""
    source = hashlib.sha256((wheel or str(ROOT)).encode()).hexdigest()[:12]
    folder = Path(os.environ["RUNNER_TEMP"], f"keyward-{source}")
    binary = folder / "bin" / ("keyward.exe" if os.name == "nt" else "keyward")
    if not binary.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--only-binary", ":all:", "--no-deps", "--target"]
        cargo = ["cargo", "install", "--locked", "--path", str(ROOT), "--root"]
        subprocess.run([*pip, str(folder), "--", wheel] if wheel else [*cargo, str(folder)], check=True)
    if not binary.exists():
        raise ValueError(f"{wheel} holds no keyward binary")
    return binary


def main() -> int:
    arguments = shlex.split(os.environ["INPUT_ARGS"])
    binary = install(os.environ["INPUT_WHEEL"])
    with open(os.environ["GITHUB_PATH"], "a", encoding="utf-8") as path:
        print(binary.parent, file=path)
    command = [str(binary), *(arguments or ["--version"])]
    return subprocess.run(command, cwd=os.environ["INPUT_WORKING_DIRECTORY"], check=False).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(INCOMPLETE)
