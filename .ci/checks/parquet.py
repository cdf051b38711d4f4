"""Has DuckDB read what `keyward keys` writes as Parquet, and compares it with the JSON lines and the audit.

parquet.py KEYWARD
"""

import json
import random
import re
import struct
import subprocess
import sys
import tempfile
from binascii import crc_hqx
from pathlib import Path

import duckdb

MALL = ["examples/mall/dump.rdb", "-s", "examples/mall/keyward.toml"]


def keyward(*words: str | Path) -> str:
    return subprocess.run([sys.argv[1], *words], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def random_dump(path: Path, keys: int) -> dict[str, int]:
    """Write strings with awkward names, several databases and some TTLs. Return the slot of each name that is text."""
    chance = random.Random(keys)
    records, slots = [b"REDIS0009"], {}
    for index in range(keys):
        name = chance.choice([b"a:", b"\xff", b"\0\n", "键".encode(), b'"' * 300]) + b"%d" % index
        value = b"x" * chance.randrange(400)
        if chance.random() < 0.001:
            records.append(bytes([0xFE, chance.randrange(16)]))
        if chance.random() < 0.3:
            records.append(b"\xfc" + struct.pack("<q", chance.randrange(2**42, 2**43)))
        records.append(b"\0" + b"".join(struct.pack(">BI", 0x80, len(text)) + text for text in (name, value)))
        if name[0] != 0xFF:
            slots[name.decode()] = crc_hqx(name, 0) % 16384
    path.write_bytes(b"".join(records) + b"\xff" + bytes(8))
    return slots


def check_rows(folder: Path, keys: int) -> None:
    dump, table = folder / "random.rdb", folder / "random.parquet"
    slots = random_dump(dump, keys)
    keyward("keys", dump, "--no-schema", "-o", table)
    found = duckdb.read_parquet(str(table))
    rows = [dict(zip(found.columns, row, strict=True)) for row in found.fetchall()]
    lines = keyward("keys", dump, "--no-schema", "-f", "jsonl").split("\n")[:-1]
    assert len(rows) == len(lines) == keys
    for row, line in zip(rows, lines, strict=True):
        slot = slots.get(row["key"], row["slot"])
        assert row == dict.fromkeys(row) | json.loads(line) | {"source": str(dump), "slot": slot}, row


def check_sums(folder: Path) -> None:
    table, other = folder / "keys.parquet", folder / "other.rdb"
    random_dump(other, 5000)
    keyward("keys", other, *MALL, "-o", table)
    report = json.loads(keyward("audit", other, *MALL, "-f", "json", "--fail-on", "never"))
    sums = f"count(*), sum(memory), count(*) - count(expire_at_ms) FROM '{table}'"
    figures = ("keys", "memory", "no_ttl")
    assert duckdb.execute(f"SELECT {sums}").fetchall() == [tuple(report["totals"][name] for name in figures)]
    by_family = duckdb.execute(f"SELECT family, {sums} WHERE family NOT NULL GROUP BY family").fetchall()
    assert len(by_family) > 10
    assert set(by_family) <= {tuple(family[name] for name in ("name", *figures)) for family in report["families"]}
    by_source = duckdb.execute(f"SELECT count(*) FROM '{table}' WHERE source = '{other}'").fetchall()
    assert by_source == [(5000,)]

    queries = re.findall(r"^SELECT[^;]*;", Path("docs/parquet.md").read_text(), re.MULTILINE)
    assert queries
    for query in queries:
        assert duckdb.execute(query.replace("keys.parquet", str(table))).fetchall(), query


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for size in (0, 1, 9, 1000, 65_536, 150_001):
            check_rows(Path(scratch), size)
        check_sums(Path(scratch))
    print("DuckDB reads the same keys and sums.")
