"""The snippets in the manual's pages on the likelihood and the encoder run."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from cobaya_kite import planck_lite
from cobaya_kite.cli import main

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize("page", ["likelihood.md", "encoding.md"])
def test_snippets(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S):
        if language == "python":
            exec(code, namespace)
        elif language == "yaml":
            for name, options in yaml.safe_load(code)["likelihood"].items():
                assert getattr(planck_lite, name.rpartition(".")[2])(options).planck.names
        else:
            assert all(main(shlex.split(line)[1:]) == 0 for line in code.splitlines())
    assert capsys.readouterr().out
