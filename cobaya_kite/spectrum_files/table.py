"""A text file as a table: the lines above the numbers, and the cells."""

import csv
import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from cobaya_kite.errors import KiteError
from cobaya_kite.spectrum_files.numbers import MISSING, is_number, parse_numbers

MAX_BYTES = 32 * 2**20
MAX_LINES = 100_000
MAX_LINE_LENGTH = 100_000
MAX_TITLE_LINES = 1000
# A comma comes after those that allow decimal commas, and before the space that may follow it.
_SEPARATORS = (";", "|", "\t", ",", " ")
# A spreadsheet's #N/A or #DIV/0! starts no comment.
_HASH = r"#(?!N/A|[A-Z/0]+[!?])"
_COMMENT = re.compile(rf"""[\s"']*({_HASH}|%|!|//)""")
_CONTENT = re.compile(r"[^\W_]")
_REMARK = re.compile(rf"\s{_HASH}.*")


@dataclass(frozen=True)
class Table:
    """`above` holds the lines before the first row; `lines` the rows' line numbers."""

    path: Path
    above: list[str]
    separator: str
    rows: list[list[str]]
    lines: list[int]

    @property
    def filled(self) -> list[int]:
        """The columns that are not empty throughout."""
        return [i for i in range(len(self.rows[0])) if any(row[i] for row in self.rows)]

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """The values of some columns, shape (rows, columns), NaN where missing."""
        n = len(columns)
        cells = [row[column] for row in self.rows for column in columns]
        return parse_numbers(
            cells, lambda i: f"{self.path}, line {self.lines[i // n]}, column {columns[i % n] + 1}"
        ).reshape(-1, n)


def split(line: str, separator: str) -> list[str]:
    """The cells of one line. The separator " " stands for any run of white space."""
    if separator == " ":
        line = " ".join(line.split())
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def read_table(path: str | Path) -> Table:
    """Read a table, whatever its separator and whatever title it has."""
    path = Path(path)
    lines = _read_lines(path)
    content = [
        (number, _REMARK.sub("", line))
        for number, line in enumerate(lines, 1)
        if _CONTENT.search(line) and not _COMMENT.match(line)
    ]
    start, separator = _first_row([line for _, line in content[:MAX_TITLE_LINES]], path)
    content = content[start:]
    if separator == "\t" and all(_is_aligned_by_tabs(line) for _, line in content[:5]):
        separator = " "
    rows = [split(line, separator) for _, line in content]
    numbers = [number for number, _ in content]
    for number, row in zip(numbers, rows, strict=True):
        if len(row) != len(rows[0]):
            raise KiteError(
                f"{path}, line {number}: {len(row)} cells, but line {numbers[0]} has "
                f"{len(rows[0])}; if the file is not cut short, mend the line or start it with #"
            )
    return Table(path, lines[: numbers[0] - 1], separator, rows, numbers)


def _read_lines(path: Path) -> list[str]:
    with path.open("rb") as file:
        raw = file.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES or max(raw.count(b"\n"), raw.count(b"\r")) > MAX_LINES:
        raise KiteError(
            f"{path} is over the limit of {MAX_BYTES // 2**20} MB or {MAX_LINES} lines; "
            "keep only the columns and multipoles to fit"
        )
    # Bytes of an older encoding can stand only in titles, where replacing them loses nothing.
    text = raw.decode(json.detect_encoding(raw), errors="replace")
    if "\0" in text:
        raise KiteError(f"{path} is not text; export a FITS file or workbook as CSV first")
    # NFKC turns no-break spaces into spaces and superscripts into digits.
    lines = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-").splitlines()
    if max(map(len, lines), default=0) > MAX_LINE_LENGTH:
        raise KiteError(
            f"{path} has a line over the limit of {MAX_LINE_LENGTH} characters; "
            "write one multipole on each line"
        )
    return lines


def _first_row(lines: list[str], path: Path) -> tuple[int, str]:
    """Where the numbers start, and their separator."""
    for start, separator in product(range(len(lines)), _SEPARATORS):
        if _is_row(split(lines[start], separator)):
            # A first row with a bad cell must be reported, not taken for a title.
            width = len(split(lines[start], separator))
            for cells in (split(line, separator) for line in reversed(lines[:start])):
                if len(cells) != width or not is_number(cells[0]):
                    break
                start -= 1
            return start, separator
    raise KiteError(
        f"{path} has no row of numbers; it needs columns such as a multipole and a spectrum"
    )


def _is_row(cells: list[str]) -> bool:
    numbers = sum(map(is_number, cells))
    words = sum(cell.lower() not in MISSING and cell[0] != "#" for cell in cells) - numbers
    return len(cells) > 1 and (numbers >= max(2, words) or (is_number(cells[0]) and not words))


def _is_aligned_by_tabs(line: str) -> bool:
    """Whether tabs and spaces both separate numbers in this line."""
    return any(" " in cell and not is_number(cell) for cell in split(line, "\t")) and all(
        map(is_number, line.split())
    )
