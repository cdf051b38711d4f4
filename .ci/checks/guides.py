"""Follows guides from start to end as a reader would, and compares what happens with what they show.

guides.py PAGE[=FOLDER]...

Each page is followed in a temporary folder, which is empty or a copy of FOLDER. `keyward`, `redis-server` and
`redis-cli` come from PATH. A page's code blocks mean this:

- `sh`, `shell`: each line is a command, and must exit with 0. In `yaml`, each `- run:` line is one.
- `text`: all that the block of commands before it printed. `…` stands for whatever is left out.
- `diff`: an edit of the file that is named after `---`.

A comment on the line before a block says more: `<!-- exits with 1 -->` for its last command, or
`<!-- saved as FILE -->`.
"""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# The port of the guides' scratch server. A free one is used in its place.
SHOWN_PORT = "6390"

BLOCK = re.compile(r"^(?:<!-- ([^\n]*) -->\n)?```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# What differs from one run to the next.
VARIABLE_TEXT = [
    r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC",
    r"Redis 7\.4\.\d+",
    r"(?<=  )[\d.]+m(-[\d.]+m)?(?=  |$)",  # The column TIME LEFT.
    r"(?<=from no TTL to )1[0-2]m(–1[0-2]m)?",  # A TTL with jitter.
]


class GuideError(Exception):
    """A step of a guide did not go as the guide says."""


def comparable(output: str) -> str:
    """Drop blank lines, the padding of columns, and what differs between runs."""
    for pattern in VARIABLE_TEXT:
        output = re.sub(pattern, "?", output, flags=re.MULTILINE)
    return "".join(" ".join(line.split()) + "\n" for line in output.splitlines() if line.strip())


def check_output(shown: str, printed: str) -> None:
    lines = comparable(shown).splitlines()
    pattern = "".join(r"(.*\n)*" if line == "…" else re.escape(line).replace("…", ".*") + "\n" for line in lines)
    if not re.fullmatch(pattern, comparable(printed)):
        raise GuideError(f"the page shows\n{shown}\nbut the commands printed\n{printed}")


def apply_diff(diff: str, folder: Path) -> None:
    """Apply a diff that has no line numbers. The old text of each hunk must occur once in the file."""
    header, body = diff.split("\n", 1)
    path = folder / header.removeprefix("--- ")
    text = path.read_text(encoding="utf-8")
    for hunk in body.split("@@\n"):
        lines = hunk.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
        if text.count(old) != 1:
            raise GuideError(f"{path.name} does not have this exactly once:\n{old}")
        text = text.replace(old, new)
    path.write_text(text, encoding="utf-8")


class Terminal:
    """Runs a guide's commands in one folder, with its scratch server on a free loopback port."""

    def __init__(self, home: Path, folder: Path) -> None:
        self.folder = folder
        self.pid_file = home / "server.pid"
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(home), "COLUMNS": "110"}
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port: int = listener.getsockname()[1]

    def run(self, command: str, expected_code: int) -> str:
        """Run one command, and return what it printed."""
        line = command.replace(SHOWN_PORT, str(self.port))
        line = line.replace("--daemonize yes", f"--daemonize yes --pidfile '{self.pid_file}'")
        result = subprocess.run(
            ["bash", "-o", "pipefail", "-c", line],
            check=False,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=300,
        )
        if result.returncode != expected_code:
            raise GuideError(f"`{command}` exited with {result.returncode}, not {expected_code}:\n{result.stdout}")
        if command.startswith("redis-server "):
            self.wait_for_server()
        return result.stdout.replace(str(self.port), SHOWN_PORT)

    def wait_for_server(self) -> None:
        """Wait for longer than the guide's `sleep`, which may be too short on a busy machine."""
        for _ in range(600):
            with contextlib.suppress(ConnectionRefusedError):
                if self.pid_file.exists():
                    socket.create_connection(("127.0.0.1", self.port)).close()
                    return
            time.sleep(0.1)
        raise GuideError("the server did not start")

    def stop_server(self) -> None:
        """Stop the server of a guide that failed. One that was shut down has removed its pid file."""
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            os.kill(int(self.pid_file.read_text()), signal.SIGKILL)


def follow(page: Path, terminal: Terminal) -> None:
    text = page.read_text(encoding="utf-8")
    printed, commands_run, outputs_checked = "", 0, 0
    for block in BLOCK.finditer(text):
        note, language, body = block[1] or "", block[2], block[3]
        try:
            if note.startswith("saved as "):
                (terminal.folder / note.removeprefix("saved as ")).write_text(body, encoding="utf-8")
            elif language in ("sh", "shell", "yaml"):
                commands = re.findall(r"- run: (.*)", body) if language == "yaml" else body.splitlines()
                codes = [0] * (len(commands) - 1) + [1 if note == "exits with 1" else 0]
                printed = "".join(terminal.run(*step) for step in zip(commands, codes, strict=True))
                commands_run += len(commands)
            elif language == "text":
                check_output(body, printed)
                outputs_checked += 1
            elif language == "diff":
                apply_diff(body, terminal.folder)
            else:
                raise GuideError(f"nothing says what to do with this `{language}` block")
        except GuideError as error:
            line = text.count("\n", 0, block.start()) + 1
            sys.exit(f"{page}:{line}: {error}")
    if not outputs_checked:
        sys.exit(f"{page} shows no output")
    print(f"{page}: {commands_run} commands ran, and {outputs_checked} outputs are as shown")


def main() -> None:
    for argument in sys.argv[1:]:
        page, _, example = argument.partition("=")
        with tempfile.TemporaryDirectory() as home:
            folder = Path(home) / "project"
            if example:
                shutil.copytree(example, folder)
            else:
                folder.mkdir()
            terminal = Terminal(Path(home), folder)
            try:
                follow(Path(page), terminal)
            finally:
                terminal.stop_server()


if __name__ == "__main__":
    main()
