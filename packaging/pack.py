"""Puts built binaries into wheels, npm packages and archives. It compiles nothing, so all three hold the same bytes.

It needs Python 3.11 with `wheel`, and npm. `packaging/dist` provides those, and builds the binary too.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import tomllib

ROOT = Path(__file__).resolve().parent.parent
CARGO = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))
VERSION: str = CARGO["workspace"]["package"]["version"]
LICENSE: str = CARGO["workspace"]["package"]["license"]
SUMMARY: str = CARGO["package"]["description"]
LICENSE_FILES = ["LICENSE-APACHE", "LICENSE-MIT"]
# On PyPI, `keyward` is an unrelated project.
NAME = "keyward-redis"


@dataclass(frozen=True)
class Platform:
    """What pip and npm call a Rust target."""

    wheel_tag: str
    node_os: str
    node_cpu: str

    @property
    def program(self) -> str:
        return "keyward.exe" if self.node_os == "win32" else "keyward"

    @property
    def npm_name(self) -> str:
        return f"{NAME}-{self.node_os}-{self.node_cpu}"


PLATFORMS = {
    "x86_64-unknown-linux-gnu": Platform("manylinux2014_x86_64", "linux", "x64"),
    "aarch64-unknown-linux-gnu": Platform("manylinux2014_aarch64", "linux", "arm64"),
    "x86_64-apple-darwin": Platform("macosx_10_12_x86_64", "darwin", "x64"),
    "aarch64-apple-darwin": Platform("macosx_11_0_arm64", "darwin", "arm64"),
    "x86_64-pc-windows-gnu": Platform("win_amd64", "win32", "x64"),
}


def add_program(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)
    destination.chmod(0o755)


def add_files(names: list[str], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        shutil.copyfile(ROOT / name, folder / name)


def write_headers(path: Path, headers: list[tuple[str, str]], body: str = "") -> None:
    path.write_text("".join(f"{name}: {value}\n" for name, value in headers) + "\n" + body, encoding="utf-8")


def pack_wheel(binary: Path, platform: Platform, folder: Path, out: Path) -> None:
    """The binary is the wheel's one script, so pip puts it on PATH and no Python starts when it runs."""
    stem = f"{NAME.replace('-', '_')}-{VERSION}"
    add_program(binary, folder / f"{stem}.data" / "scripts" / platform.program)
    info = folder / f"{stem}.dist-info"
    add_files(LICENSE_FILES, info / "licenses")
    metadata = [
        ("Metadata-Version", "2.4"),
        ("Name", NAME),
        ("Version", VERSION),
        ("Summary", SUMMARY),
        ("License-Expression", LICENSE),
        *(("License-File", name) for name in LICENSE_FILES),
        ("Description-Content-Type", "text/markdown"),
    ]
    write_headers(info / "METADATA", metadata, (ROOT / "README.md").read_text(encoding="utf-8"))
    tag = f"py3-none-{platform.wheel_tag}"
    write_headers(
        info / "WHEEL", [("Wheel-Version", "1.0"), ("Generator", "keyward"), ("Root-Is-Purelib", "false"), ("Tag", tag)]
    )
    subprocess.run([sys.executable, "-m", "wheel", "pack", folder, "--dest-dir", out], check=True)


def pack_npm(fields: dict[str, object], folder: Path, out: Path) -> None:
    add_files([*LICENSE_FILES, "README.md"], folder)
    manifest = {"version": VERSION, "description": SUMMARY, "license": LICENSE, **fields}
    (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
    subprocess.run(["npm", "pack", "--loglevel", "error", "--pack-destination", out], cwd=folder, check=True)


def pack_npm_binary(binary: Path, platform: Platform, folder: Path, out: Path) -> None:
    """npm installs only the one of these packages that fits the machine."""
    add_program(binary, folder / platform.program)
    fields: dict[str, object] = {"name": platform.npm_name, "os": [platform.node_os], "cpu": [platform.node_cpu]}
    if platform.node_os == "linux":
        fields["libc"] = ["glibc"]
    pack_npm({**fields, "preferUnplugged": True}, folder, out)


def pack_npm_launcher(platforms: list[Platform], folder: Path, out: Path) -> None:
    """The package that users name. It has no install script, so it works where those are turned off."""
    add_program(ROOT / "packaging" / "launcher.cjs", folder / "launcher.cjs")
    fields: dict[str, object] = {
        "name": NAME,
        "bin": {"keyward": "launcher.cjs"},
        "engines": {"node": ">=18"},
        "optionalDependencies": {platform.npm_name: VERSION for platform in platforms},
    }
    pack_npm(fields, folder, out)


def pack_archive(binary: Path, target: str, folder: Path, out: Path) -> None:
    platform, stem = PLATFORMS[target], f"keyward-{VERSION}-{target}"
    add_program(binary, folder / stem / platform.program)
    add_files([*LICENSE_FILES, "README.md", "CHANGELOG.md"], folder / stem)
    form = "zip" if platform.node_os == "win32" else "gztar"
    print(shutil.make_archive(str(out / stem), form, folder, stem))


def parse_build(text: str) -> tuple[str, Path]:
    target, _, binary = text.partition("=")
    if target not in PLATFORMS:
        raise argparse.ArgumentTypeError(f"the target `{target}` is none of {', '.join(PLATFORMS)}")
    if not Path(binary).is_file():
        raise argparse.ArgumentTypeError(f"there is no file `{binary}`")
    return target, Path(binary)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder to write to")
    parser.add_argument("builds", type=parse_build, nargs="+", metavar="TARGET=BINARY")
    arguments = parser.parse_args()
    out: Path = arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    builds: dict[str, Path] = dict(arguments.builds)
    with tempfile.TemporaryDirectory() as scratch:
        for target, binary in builds.items():
            pack_wheel(binary, PLATFORMS[target], Path(scratch, target, "wheel"), out)
            pack_npm_binary(binary, PLATFORMS[target], Path(scratch, target, "npm"), out)
            pack_archive(binary, target, Path(scratch, target, "archive"), out)
        pack_npm_launcher([PLATFORMS[target] for target in builds], Path(scratch, "launcher"), out)


if __name__ == "__main__":
    main()
