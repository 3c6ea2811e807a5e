"""What a column holds, judged by its name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cobaya_kite.errors import KiteError
from cobaya_kite.spectrum_files.table import Table, split

_UNIT = re.compile(r"\s*(\[[^\]]*\]|(?<=\s)\([^)]*\)|\([^)]*K[^)]*\))")
_MULTIPOLE = re.compile(
    r"(?:bin)?(?:l|ell|multipoles?|multipolemoment)l?"
    r"(?:(?P<first>min|lo|low|left)|(?P<last>max|hi|high|right)|eff|b|av|mean|center|centre)?"
)
_FORM = r"[cd](?:ell|l|b|(?=t[te]|ee))"
_ERROR = r"errors?|err|sigma|sig|std|uncertainty|unc"
_POWER = re.compile(
    rf"(?P<sign>[+-])?(?P<before>{_ERROR}|delta|d)?(?:(?P<form>{_FORM})|bandpower|power)?"
    rf"(?P<spectrum>tt|te|ee)?(?P<form_after>{_FORM})?(?P<after>{_ERROR})?"
    r"(?:(?P<lower>lower|low|lo|minus|down|-)|(?P<upper>upper|high|hi|plus|up|\+))?"
)


@dataclass(frozen=True)
class Column:
    """`role` is "ell", "first", "last", "value", "error", "lower", "upper", or "" if unknown."""

    name: str
    role: str = ""
    spectrum: str = ""
    form: str = ""


def interpret(names: Sequence[str]) -> list[Column]:
    """The meaning of each name. An error column that names no spectrum follows its own."""
    columns = [_column(str(name)) for name in names]
    with_values = {column.spectrum for column in columns if column.role == "value"}
    for i, column in enumerate(columns):
        # Alone, DTT is D_l of TT; beside a column TT, dTT is its error.
        if _compact(column.name) == f"d{column.spectrum}" and column.spectrum not in with_values:
            columns[i] = replace(column, role="value", form="Dl")
    owner = next((column.spectrum for column in columns if column.role == "value"), "")
    for i, column in enumerate(columns):
        if column.role == "value":
            owner = column.spectrum
        elif column.role in ("error", "lower", "upper") and not column.spectrum:
            columns[i] = replace(column, spectrum=owner)
    return columns


def column_names(table: Table, given: Sequence[str] | None) -> list[str]:
    """The names in `given`, or else those in the last header line above the numbers."""
    width = len(table.rows[0])
    filled = table.filled[-1] + 1
    names = list(given or _header(table, filled))
    if not names and filled == 2:
        names = ["l", "power"]
    if not names:
        raise KiteError(
            f"{table.path} has {filled} columns and no header that names the multipole, and "
            "programs order the spectra differently; name them, as in --columns l,TT,EE,BB,TE"
        )
    if not filled <= len(names) <= width:
        raise KiteError(
            f"{table.path} has {filled} columns, but {len(names)} names "
            f"({', '.join(names)[:80]}); name each column with --columns"
        )
    return names


def _header(table: Table, width: int) -> list[str]:
    for line in reversed(table.above):
        line = _UNIT.sub("", re.sub(r"^\s*(\"?)[#%!]+", r"\1", line))
        # A header in a comment need not use the separator of the numbers.
        splits = [split(line, separator) for separator in (table.separator, ",", " ")]
        headers = [_trimmed(names, width) for names in splits if _names_a_multipole(names)]
        if headers:
            return min(headers, key=lambda names: abs(len(names) - width))
    return []


def _trimmed(names: list[str], width: int) -> list[str]:
    """Without the words after the last column, such as "in muK^2", if they name no column."""
    # A stray word before the first name would shift them all, so that one must be known.
    surplus = _column(names[0]).role and not any(_column(name).role for name in names[width:])
    return names[:width] if surplus or not any(names[width:]) else names


def _names_a_multipole(names: list[str]) -> bool:
    return len(names) > 1 and any(_MULTIPOLE.fullmatch(_compact(name)) for name in names)


def _compact(name: str) -> str:
    """Lower case, without CLASS's column number, a unit, or typography."""
    name = re.sub(r"^\d+:", "", _UNIT.sub("", name)).lower().replace("\N{SCRIPT SMALL L}", "l")
    return re.sub(r"[\s\\${}()_^.]|(?<=\w)-(?=\w)", "", name).replace("\u03c3", "sigma")


def _column(name: str) -> Column:
    compact = _compact(name)
    if match := _MULTIPOLE.fullmatch(compact):
        return Column(name, match.lastgroup or "ell")
    if not compact or not (match := _POWER.fullmatch(compact)):
        return Column(name)
    spectrum = match["spectrum"] or ""
    side = "lower" if match["sign"] == "-" or match["lower"] else ""
    side = side or ("upper" if match["sign"] == "+" or match["upper"] else "")
    if match["before"] or match["after"]:
        return Column(name, side or "error", spectrum) if compact != "d" else Column(name)
    if side:
        # "TT_low" may be an error or the end of an interval.
        return Column(name)
    form = match["form"] or match["form_after"]
    return Column(name, "value", spectrum, f"{form[0].upper()}l" if form else "")
