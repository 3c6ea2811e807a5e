"""Reads the covariance of a T(z) table."""

from pathlib import Path

import numpy as np

from .errors import InputError
from .text import MAX_TITLE_LINES, SEPARATORS, cells_of, is_number, number, read_lines, rows

MAX_ROWS = 2000
MAX_MEGABYTES = 110


def read_covariance(path: str | Path, sigma: np.ndarray) -> np.ndarray:
    """The (n, n) matrix in K^2 for a table whose own errors are `sigma` (NaN where it has none)."""
    n = len(sigma)
    if n > MAX_ROWS:
        raise InputError(f"a covariance is limited to {MAX_ROWS} rows, not {n}: bin the data")
    lines = read_lines(path, MAX_MEGABYTES)
    skip, separator = _start(lines, n)
    matrix, count = np.empty((n, n)), 0
    for count, (line, cells) in enumerate(rows(lines, separator, skip), 1):
        if count > n or len(cells) != n:
            raise InputError(
                f"line {line}: row {count} has {len(cells)} entries: "
                f"give {n} rows of {n} numbers, one for each row of the table"
            )
        what = f"line {line}: an entry"
        matrix[count - 1] = [number(cell, what) for cell in cells]
    if count < n:
        raise InputError(f"it ends after {count} rows: give {n}, one for each row of the table")
    variance = np.diag(matrix)
    if np.all(variance == 1) and not np.all(sigma == 1):
        raise InputError("its diagonal is 1, as in a correlation matrix: give a covariance in K^2")
    short = np.flatnonzero((variance > 0) & (variance < (0.9 * sigma) ** 2))
    if short.size:
        raise InputError(
            f"row {short[0] + 1}: the variance is below the table's error squared: "
            "give the total covariance in the table's order, or remove the table's error columns"
        )
    return matrix


def _start(lines: list[str], n: int) -> tuple[int, str]:
    """The number of lines above the matrix, and its separator."""
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        for separator in SEPARATORS:
            cells = cells_of(line, separator)
            if len(cells) == n and 2 * sum(map(is_number, cells)) > n:
                return index, separator
    raise InputError(f"no line holds {n} numbers: give {n} rows of {n}, as the table has {n} rows")
