"""Fails if the Rust files of a crate import each other in a circle.

An import is a `use`, or a path that starts with `crate::` or `super::`. A name that a module only re-exports is followed
to the file that defines it. A module and the files below it count as one unit towards each other, since a parent lists
its children and they use its items. Comments, strings and test code are left out.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Name = tuple[str, ...]

NOISE = re.compile(r'//[^\n]*|r(#*)".*?"\1|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'', re.DOTALL)
USE = re.compile(r"\buse\s+([^;<]+);")
INLINE_PATH = re.compile(r"\b(?:crate|super)(?:::\w+)+")
MODULE = re.compile(r"(#\[cfg\(test\)\]\s*)?(?:pub(?:\(\w+\))? )?mod (\w+);")


def read_modules(path: Path, name: Name = ()) -> dict[Name, tuple[Path, str]]:
    """The file and the code of a module, and of each module below it."""
    code = NOISE.sub("", path.read_text(encoding="utf-8")).split("#[cfg(test)]\nmod tests {")[0]
    folder = path.parent if path.stem in ("lib", "main", "mod") else path.with_suffix("")
    modules = {name: (path, code)}
    for is_test, child in MODULE.findall(code):
        if not is_test:
            file = folder / f"{child}.rs"
            modules |= read_modules(file if file.exists() else folder / child / "mod.rs", (*name, child))
    # A macro may declare modules too, as the list of rules does.
    if "mod $" in code:
        for file in sorted(folder.glob("*.rs")):
            if file != path and re.search(rf"\b{file.stem},", code):
                modules |= read_modules(file, (*name, file.stem))
    return modules


def imports(code: str) -> Iterator[tuple[str, Name]]:
    """Each name that a `use` brings in, with its path."""
    for tree in USE.findall(code):
        stack: list[Name] = [()]
        path: Name = ()
        alias = ""
        for token in re.findall(r"\bas \w+|\w+|[{},*]", tree + ","):
            if token == "{":
                stack.append(stack[-1] + path)
                path = ()
            elif token in ",}":
                if path:
                    whole = stack[-1] + (() if path == ("self",) else path)
                    yield alias or whole[-1], whole
                path, alias = (), ""
                if token == "}":
                    stack.pop()
            elif token.startswith("as "):
                alias = token[3:]
            else:
                path += (token,)


def import_graph(root: Path) -> dict[Path, set[Path]]:
    """For each file of a crate, the files that it imports."""
    modules = read_modules(root)
    imported = {name: dict(imports(code)) for name, (_, code) in modules.items()}

    def defining_module(at: Name, path: Name, is_start: bool = True) -> Name | None:
        if not path:
            return at
        first, rest = path[0], path[1:]
        nearby = {"crate": (), "super": at[:-1], "self": at}.get(first, (*at, first))
        if nearby in modules:
            return defining_module(nearby, rest, is_start=False)
        if first in imported[at] and imported[at][first][0] != first:
            return defining_module(at, imported[at][first] + rest)
        return None if is_start else at

    graph = {}
    for name, (file, code) in modules.items():
        paths = [path for _, path in imports(code)]
        paths += [tuple(path.split("::")) for path in INLINE_PATH.findall(USE.sub("", code))]
        for first, path in imported[name].items():
            paths += [(*path, item) for item in re.findall(rf"\b{re.escape(first)}::(\w+)", code)]
        targets = {target for path in paths if (target := defining_module(name, path)) is not None}
        graph[file] = {modules[target][0] for target in targets if target != name[: len(target)]}
    return graph


def main() -> int:
    circles = 0
    for root in sys.argv[1:]:
        graph = import_graph(Path(root))
        while True:
            try:
                graphlib.TopologicalSorter(graph).prepare()
                break
            except graphlib.CycleError as error:
                circle: list[Path] = error.args[1][::-1]
                print("These files import each other in a circle:", " -> ".join(map(str, circle)))
                graph[circle[0]].discard(circle[1])
                circles += 1
    return 1 if circles else 0


if __name__ == "__main__":
    sys.exit(main())
