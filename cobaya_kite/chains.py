"""Cobaya and CosmoMC chains as GetDist samples, cut down to the parameters to draw."""

import itertools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
from getdist import MCSamples, chains
from getdist.cobaya_interface import cobaya_params_file
from getdist.yaml_tools import yaml_load

from cobaya_kite.errors import KiteError
from cobaya_kite.inputs import checked_yaml

BURN_IN = 0.3
LEAST_ROWS = 50
MAX_BYTES = 4_000_000_000
MAX_LINE_LENGTH = 1_000_000

chains.print_load_details = False


def chain_root(name: str | Path) -> str:
    """The root of a chain, given as such or by the name of one of its files."""
    ending = r"([._]\d+)?\.txt|\.(updated|input)\.yaml|\.(paramnames|covmat|checkpoint|progress)"
    return re.sub(rf"({ending}|(?<=[^./])\.)$", "", str(name))


def load_chain(root: str, burn_in: float | None = None) -> MCSamples:
    """Read a chain. By default the first 30% is dropped if the chain still has a burn-in."""
    if burn_in is not None and not 0 <= burn_in < 1:
        raise KiteError(f"the burn-in is {burn_in}; give a fraction from 0 to below 1")
    # GetDist needs a folder in the name.
    where = os.path.join(os.curdir, root)
    files = []
    if os.path.isdir(os.path.dirname(where)):
        files = chains.chainFiles(where, separator=".") or chains.chainFiles(where)
    if not files:
        raise KiteError(f"no chain {root}.1.txt; give the `output` of a run that has written one")
    if sum(map(os.path.getsize, files)) > MAX_BYTES:
        raise KiteError(f"chain {root} is over {MAX_BYTES / 1e9:g} GB; thin it with `cobaya post`")
    try:
        if info_file := cobaya_params_file(where):
            info = yaml_load(checked_yaml(info_file))
        elif os.path.exists(f"{root}.paramnames"):
            info = {"sampler": {"mcmc": None}}
        else:
            raise KiteError(f"{root}.updated.yaml, which names the columns, is missing; restore it")
        sampler, post = info.get("sampler") or {}, info.get("post")
        if burn_in is None:
            burn_in = BURN_IN if "mcmc" in sampler and not (post or {}).get("skip") else 0
        # loadMCSamples would go through a pickled cache.
        samples = MCSamples(where, settings={"ignore_rows": burn_in})
        tables = [_table(file, 2 + len(samples.paramNames.names)) for file in files]
        tables = [table for table in tables if len(table) > 1]
        if sum(map(len, tables)) * (1 - burn_in) < LEAST_ROWS:
            raise KiteError(f"chain {root} has under {LEAST_ROWS} points; run it for longer")
        samples.readChains(*([t[:, i] for t in tables] for i in (slice(2, None), 0, 1)))
        if not post and (temperature := (sampler.get("mcmc") or {}).get("temperature", 1)) != 1:
            samples.cool(temperature)
    except KiteError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise KiteError(
            f"cannot read chain {root} ({error}); give the sampler's own files"
        ) from None
    return samples


def _table(file: str, width: int) -> np.ndarray:
    """The rows of a chain file, less a last line that a running or killed sampler has not ended."""
    with open(file, encoding="utf-8-sig") as text:
        rows = (row for row in _lines(text) if row.strip() and row[0] != "#")
        if (first := next(rows, None)) is None:
            return np.empty((0, width))
        whole = (row for row in rows if row.endswith("\n") or len(row) == len(first) - 1)
        table = np.loadtxt(itertools.chain([first], whole), ndmin=2)
    if len(table) > 1 and table.shape[1] != width:
        raise ValueError(f"{file} has {table.shape[1]} columns, but {width} are named")
    return table


def _lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE_LENGTH):
        if len(line) == MAX_LINE_LENGTH:
            raise ValueError(f"{text.name} has a line of over {MAX_LINE_LENGTH:,} characters")
        yield line


def choose_parameters(samples: Sequence[MCSamples], names: Sequence[str] | None) -> list[str]:
    """`names`, checked, or else the first chain's sampled parameters that all the chains have."""
    known = [chain.getParamNames() for chain in samples]
    if not names:
        names = [n for n in known[0].getRunningNames() if all(k.parWithName(n) for k in known)]
        if not names:
            raise KiteError("the chains share no sampled parameter; choose some with --params")
    for name in names:
        if not any(k.parWithName(name) for k in known):
            choices = dict.fromkeys(name for k in known for name in k.list())
            raise KiteError(f"no chain varies {name}; choose among {', '.join(choices)}")
    return list(dict.fromkeys(names))


def restricted(chain: MCSamples, names: Sequence[str], root: str) -> MCSamples:
    """The columns of `chain` that `names` mean, under those names whatever the chain calls them."""
    found = {name: p for name in names if (p := chain.getParamNames().parWithName(name))}
    if not found:
        raise KiteError(f"chain {root} varies none of {', '.join(names)}; leave it out")
    columns = [chain[parameter.name] for parameter in found.values()]
    for name, column in zip(found, columns, strict=True):
        if not np.isfinite(column).all():
            raise KiteError(f"{name} is not always a number in chain {root}; leave it out")
    ranges = chain.ranges
    return MCSamples(
        samples=np.column_stack(columns),
        weights=chain.weights,
        names=list(found),
        labels=[parameter.label or name for name, parameter in found.items()],
        ranges={
            name: [ranges.getLower(p.name), ranges.getUpper(p.name), p.name in ranges.periodic]
            for name, p in found.items()
        },
        sampler=chain.sampler,
    )
