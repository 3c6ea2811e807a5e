"""Run every speed benchmark, or the named groups, and print one table.

Needs `pip install -e '.[train,bench]'`, COBAYA_PACKAGES_PATH, and a quiet machine.
"""

import importlib
import json
import resource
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
    cases = importlib.import_module(group).cases()
    peak = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    print("\n" + json.dumps([cases, peak / 1024]))


def main(groups: list[str]) -> None:
    print("| case | Kite | baseline | its time | baseline / Kite | group's peak memory |")
    print("| --- | --- | --- | --- | --- | --- |")
    for group in groups or GROUPS:
        output = subprocess.run(
            [sys.executable, __file__, "--measure", group], check=True, stdout=subprocess.PIPE
        ).stdout
        cases, peak = json.loads(output.splitlines()[-1])
        for i, (name, ours, baseline, theirs) in enumerate(cases):
            memory = "" if i else f"{peak:.0f} MB"
            print(
                f"| {name} | {duration(ours)} | {baseline} | {duration(theirs)} |"
                f" {theirs / ours:.3g} | {memory} |",
                flush=True,
            )


if __name__ == "__main__":
    measure(sys.argv[2]) if sys.argv[1:2] == ["--measure"] else main(sys.argv[1:])
