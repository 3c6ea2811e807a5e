"""Every snippet of docs/tz.md, in order, and the benchmark that it quotes."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

from kite_ga.cli import main

CHECKOUT = Path(__file__).parents[2]
MANUAL = (CHECKOUT / "docs" / "tz.md").read_text(encoding="utf-8")
SHORT = ["--searches", "1", "--generations", "20"]


def test_snippets(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```(\w+) ?(\S*)\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)
    assert {language for language, _, _ in blocks} == {"bash", "python", "csv"}
    scope = {}
    for language, name, text in blocks:
        if language == "csv":
            Path(name).write_text(text)
        elif language == "python":
            exec(text, scope)
        else:
            for line in text.splitlines():
                short = [] if "--paper-curve" in line else SHORT
                assert main([*shlex.split(line)[1:], *short, "--plots", "none"]) == 0
    assert "chi2 = 28.23" in capsys.readouterr().out
    assert abs(scope["found"].best(scope["z"]) - scope["truth"]).max() < 5


def test_the_coverage_benchmark_runs():
    script = CHECKOUT / "benchmarks" / "ga_coverage.py"
    printed = subprocess.check_output([sys.executable, script, "shipped", "--quick"], text=True)
    assert re.search(r"all +3 mocks +T \d+%", printed)
