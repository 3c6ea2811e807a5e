"""T(z) tables: the shipped one, and users' own."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import hypot, nan, sqrt
from pathlib import Path

import numpy as np

from .covariance import read_covariance
from .data import MAX_POINTS, Data
from .errors import InputError
from .header import Header, find_header
from .text import is_number, number, read_lines, rows

MAX_MEGABYTES = 20
# A point far beyond the rest leaves the expressions no freedom where the other points lie.
MAX_REDSHIFT = 30
MAX_KELVIN = 1000


@dataclass(frozen=True)
class Table:
    """Redshifts, temperatures in K, and what the user should be told about how they were read.

    `errors` holds standard deviations (n,) in K, or a covariance (n, n) in K^2.
    """

    z: np.ndarray
    T: np.ndarray
    errors: np.ndarray
    notes: tuple[str, ...] = ()

    def __add__(self, other: "Table") -> "Table":
        """The rows of both tables, taken as independent of each other."""
        twice = set(zip(self.z, self.T, strict=True)) & set(zip(other.z, other.T, strict=True))
        if twice:
            z, T = min(twice)
            raise InputError(f"both tables have T = {T:g} K at z = {z:g}: remove that row")
        both = (self.errors, other.errors)
        if self.errors.ndim == other.errors.ndim == 1:
            errors = np.concatenate(both)
        else:
            from scipy.linalg import block_diag

            errors = block_diag(*(e if e.ndim == 2 else np.diag(e**2) for e in both))
        notes = self.notes + other.notes
        return Table(np.r_[self.z, other.z], np.r_[self.T, other.T], errors, notes)


def shipped_table() -> Table:
    """The 37 measurements of Table 2 of Arjona's paper. The first is at z = 0."""
    return replace(read_table(Path(__file__).with_name("arjona_table2.csv")), notes=())


def read_table(path: str | Path, covariance: str | Path | None = None) -> Table:
    """Read columns z, T and sigma (or upper and lower). A covariance file replaces the errors."""
    with _blaming(path):
        lines = read_lines(path, MAX_MEGABYTES)
        header = find_header(lines)
        if covariance is None and not header.has_errors():
            raise InputError(
                f"line {header.line}: no column gives the errors: "
                "name one sigma, or two upper and lower, or give a covariance file"
            )
        points = []
        for line, cells in rows(lines, header.separator, skip=header.line):
            if not header.continues_in(cells):
                with _blaming(f"line {line}"):
                    points.append(_point(header, cells, needs_error=covariance is None))
            if len(points) > MAX_POINTS:
                raise InputError(f"it is over the limit of {MAX_POINTS} rows: bin the data")
        if not points:
            raise InputError("too few rows: there are none under the header: add the data")
    z, T, errors = np.array(points).T
    unused = [c for c, role in zip(header.cells, header.roles, strict=True) if c and not role]
    notes = [f"Columns not used: {', '.join(map(repr, unused))}."] if unused else []
    if covariance is not None:
        with _blaming(covariance):
            errors = read_covariance(covariance, errors)
            Data.checked(z, T, errors)
        notes.append("The errors are those of the covariance file.")
    return Table(z, T, errors, tuple(notes))


def _point(header: Header, cells: list[str], needs_error: bool) -> tuple[float, float, float]:
    """z, T and sigma of one row; sigma is NaN if the row has none and needs none."""
    width = len(header.cells)
    spaced = header.separator == " "
    # Words of a last column, such as a reference, may spill over; anything else has shifted.
    spills = len(cells) > width and not header.roles[-1] and not is_number(cells[width - 1])
    if (len(cells) > width and not spills) or (spaced and len(cells) < width):
        cause = "a value is missing" if len(cells) < width else "check separators and decimal marks"
        raise InputError(f"{len(cells)} cells under {width} column names: {cause}; give one each")
    given = {role: cell for role, cell in zip(header.roles, cells, strict=False) if role and cell}
    z, T = (number(given.get(role, ""), role) for role in ("z", "T"))
    if z < 0:
        raise InputError(f"the redshift {z:g} is negative: correct it")
    if z > MAX_REDSHIFT:
        raise InputError(f"the redshift {z:g} is over the limit of {MAX_REDSHIFT}: remove the row")
    if not 0 < T < MAX_KELVIN:
        raise InputError(f"T is {T:g}: give kelvin, above 0 and below {MAX_KELVIN}")
    two_sided = bool(given.keys() & {"upper", "lower"})
    if not (two_sided or "sigma" in given or needs_error):
        return z, T, nan
    if two_sided and "sigma" in given:
        raise InputError("both sigma and an upper or lower error are given: keep one kind")
    roles = ("upper", "lower") if two_sided or "sigma" not in header.roles else ("sigma",)
    errors = [number(given.get(role, ""), f"the error ({role})") for role in roles]
    if not all(0 < error < MAX_KELVIN for error in errors):
        wrong = min(errors) if min(errors) <= 0 else max(errors)
        raise InputError(f"an error is {wrong:g}: give a positive one, below {MAX_KELVIN} K")
    if two_sided and errors[1] < T < errors[0]:
        raise InputError("upper and lower look like limits on T: give their distances from T")
    return z, T, hypot(*errors) / sqrt(len(errors))  # eq. B.1


@contextmanager
def _blaming(place: str | Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
