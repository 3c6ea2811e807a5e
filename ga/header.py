"""Finds the header of a T(z) table, and the columns that it names."""

import re
from typing import NamedTuple

from .errors import InputError
from .text import COMMENT, MAX_TITLE_LINES, SEPARATORS, cells_of

MAX_HEADER_LENGTH = 10_000

_T = r"(t|temp|temperature)(cmb)?"
_ERROR = r"(sigma|sig|err|error|unc|uncertainty|std|stddev|sd)"
_OF_T = rf"({_T})?{_ERROR}({_T})?"
NAMES = {
    "z": "z|redshift|redshiftz",
    "T": f"(cmb)?{_T}z?",
    "sigma": f"{_OF_T}|dt|et|deltat",
    "upper": f"upper|({_OF_T})(u|up|upper|plus|hi|high)|(up|upper|plus){_ERROR}",
    "lower": f"lower|({_OF_T})(d|down|lower|minus|lo|low)|(down|lower|minus){_ERROR}",
}
_UNIT = re.compile(r"[(\[]([^()\[\]]*)[)\]]")


class Header(NamedTuple):
    """`line` counts from 1, and `roles` gives each cell's key in `NAMES`, or "" if it has none."""

    line: int
    separator: str
    cells: list[str]
    roles: list[str]

    def has_errors(self) -> bool:
        return "sigma" in self.roles or {"upper", "lower"} <= set(self.roles)

    def continues_in(self, cells: list[str]) -> bool:
        """Whether a row repeats the names, or holds only their units."""
        units = [
            cell.strip("()[]").casefold()
            for role, cell in zip(self.roles, cells, strict=False)
            if role
        ]
        return cells == self.cells or ("k" in units and set(units) <= {"k", "", "-"})


def find_header(lines: list[str]) -> Header:
    """The line that names z and T. A title may name them too, so the likeliest one wins."""
    found = [
        header
        for index, line in enumerate(lines[:MAX_TITLE_LINES])
        if len(line) <= MAX_HEADER_LENGTH and (header := _as_header(index + 1, line))
    ]
    if not found:
        raise InputError("no header names the columns z and T: start with a line 'z,T,sigma'")
    header = min(
        found,
        key=lambda h: (
            not h.has_errors(),
            bool(COMMENT.match(lines[h.line - 1])),
            h.roles.count(""),
        ),
    )
    for cell, role in zip(header.cells, header.roles, strict=True):
        if role and header.roles.count(role) > 1:
            raise InputError(f"line {header.line}: two columns give {role}: keep one")
        units = {unit.strip().casefold() for unit in _UNIT.findall(cell)}
        if role not in ("", "z") and units - {"k", "kelvin", "z", "t", "cmb"}:
            raise InputError(f"line {header.line}: column {cell!r} is not in K: convert it")
    return header


def _as_header(number: int, line: str) -> Header | None:
    for separator in SEPARATORS:
        # A bracketed unit belongs to the name before it, also where spaces separate.
        cells = cells_of(re.sub(r" +(?=[(\[])", "", re.sub(r"^ *#+\s*", "", line)), separator)
        roles = [_role(cell) for cell in cells]
        if {"z", "T"} <= set(roles):
            return Header(number, separator, cells, roles)
    return None


def _role(cell: str) -> str:
    name = _UNIT.sub("", cell).casefold().replace("\N{GREEK SMALL LETTER SIGMA}", "sigma")
    name = re.sub(r"[\W_]", "", re.sub(r"[ _/]k$", "", name))
    return next((role for role, names in NAMES.items() if re.fullmatch(names, name)), "")
