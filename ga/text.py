"""Lines, cells and numbers of the text files that users bring."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from .errors import InputError

SEPARATORS = ("\t", ";", ",", "|", " ")
# A spreadsheet's #N/A or #DIV/0! is a missing value, and must not pass for a comment.
COMMENT = re.compile(r"\s*#(?!N/A|NV\b|[A-Z/0]+[!?])")
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
SPELLINGS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\ufeff": ""})
MAX_NUMBER_LENGTH = 64
MAX_TITLE_LINES = 200


def read_lines(path: str | Path, max_megabytes: int) -> list[str]:
    """The lines of a text file."""
    limit = max_megabytes * 10**6
    try:
        with open(path, "rb") as file:
            raw = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror}): check the path") from None
    if len(raw) > limit:
        raise InputError(f"it is over the limit of {max_megabytes} MB: bin the data")
    # Bytes of an older encoding can stand only in titles, where replacing them loses nothing.
    text = raw.decode(json.detect_encoding(raw), errors="replace")
    if "\0" in text:
        raise InputError("it is not text: save it as CSV in UTF-8")
    return re.split(r"\r\n?|\n", text.translate(SPELLINGS))


def rows(lines: Iterable[str], separator: str, skip: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Line number and cells of each row after `skip` lines, less comments and empty rows."""

    def cleaned() -> Iterator[str]:
        for index, line in enumerate(lines):
            if index < skip or COMMENT.match(line):
                yield ""
            else:
                yield " ".join(line.split()).split(" #")[0] if separator == " " else line

    reader = csv.reader(cleaned(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}: check the quotation marks") from None


def cells_of(line: str, separator: str) -> list[str]:
    """The cells of one line; none if it does not split that way."""
    try:
        return next(rows([line], separator), (0, []))[1]
    except InputError:
        return []


def is_number(cell: str) -> bool:
    return len(cell) <= MAX_NUMBER_LENGTH and NUMBER.fullmatch(cell) is not None


def number(cell: str, what: str) -> float:
    """A comma is a decimal mark: no redshift or temperature here runs to thousands."""
    if not is_number(cell):
        found = f"is {cell[:30]!r}, not a number" if cell else "is missing"
        raise InputError(f"{what} {found}: correct it, or start the line with # to leave it out")
    return float(cell.replace(",", "."))
