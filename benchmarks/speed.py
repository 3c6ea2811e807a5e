"""Run every speed benchmark, or the named groups, and print one table.

Needs `pip install -e '.[train,bench]'`, COBAYA_PACKAGES_PATH, and a quiet machine.
"""

import importlib
import json
import subprocess
import sys

GROUPS = (
    "emulator_speed",
    "command_speed",
    "encode_speed",
    "proposer",
    "sampler",
    "camb_speed",
    "ga_speed",
)


def duration(seconds: float) -> str:
    unit, size = next(u for u in (("s", 1), ("ms", 1e-3), ("us", 0.0)) if seconds >= u[1])
    return f"{seconds / (size or 1e-6):.3g} {unit}"


def measure(group: str) -> None:
    print("\n" + json.dumps(importlib.import_module(group).cases()))


def main(groups: list[str]) -> None:
    print("| case | Kite | baseline | its time | baseline / Kite | peak memory |")
    print("| --- | --- | --- | --- | --- | --- |")
    for group in groups or GROUPS:
        output = subprocess.run(
            [sys.executable, __file__, "--measure", group], check=True, stdout=subprocess.PIPE
        ).stdout
        for name, ours, baseline, theirs, megabytes in json.loads(output.splitlines()[-1]):
            memory = f"{megabytes:.{2 if megabytes < 10 else 0}f} MB"
            cells = name, duration(ours), baseline, duration(theirs), f"{theirs / ours:.3g}", memory
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    measure(sys.argv[2]) if sys.argv[1:2] == ["--measure"] else main(sys.argv[1:])
