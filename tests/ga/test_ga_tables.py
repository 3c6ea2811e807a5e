"""Tables and covariances as people save them, and as they get them wrong."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from kite_ga import InputError, read_table, shipped_table

CLEAN = "z,T,sigma\n0,2.725,0.001\n0.5,4.1,0.25\n1.25,6.2,0.5\n"
MATRIX = "1e-06,0,0\n0,0.07,-0.02\n0,-0.02,0.25\n"
BODY = CLEAN.split("\n", 1)[1]
SAVINGS = {
    "tabs": lambda text: text.replace(",", "\t").encode(),
    "spaces": lambda text: text.replace(",", "   ").replace("\n", " \n  ").encode(),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ",").encode(),
    "excel": lambda text: text.replace("\n", ",,\r\n,,,,\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r").upper().encode(),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "title": lambda text: f"Température: T against z\nsecond line\n\n{text}".encode("cp1252"),
    "comments": lambda text: f"# z T sigma\n{text}# 9,9,9\n".encode(),
    "true minus": lambda text: text.replace("-", "\N{MINUS SIGN}").encode(),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def read(*contents):
        paths = [folder / name for name in ("table.csv", "cov.csv")[: len(contents)]]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(*paths)

    return read


def assert_clean(table):
    assert [table.z.tolist(), table.T.tolist()] == [[0, 0.5, 1.25], [2.725, 4.1, 6.2]]
    assert table.errors == approx([0.001, 0.25, 0.5])


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_ways_of_saving(read, save):
    assert_clean(read(save(CLEAN)))
    matrix = read(CLEAN, save(MATRIX)).errors
    assert matrix.tolist() == [[1e-6, 0, 0], [0, 0.07, -0.02], [0, -0.02, 0.25]]


@pytest.mark.parametrize(
    "text",
    [
        f"# Redshift, T_CMB (K), \N{GREEK SMALL LETTER SIGMA}_T [K]\n{BODY}",
        "z  T (K)  error (K)  source\n" + BODY.replace(",", " ").replace("\n", " A et al.\n"),
        f"z,T,sigma\n-,[K],[K]\n{BODY}",
        'T,name,err,z\n2.725,"a, b",0.001,0\n4.1,,.25,0.5\n6.2,c,5E-1,1.25\n',
        "z,T,lower,upper\n0,2.725,0.001,0.001\n0.5,4.1,0.05,0.35\n1.25,6.2,0.7,0.1\n",
        'z,T,sigma\n0,"2,725","0,001"\n"0,5","4,1","0,25"\n"1,25","6,2","0,5"\n',
    ],
)
def test_ways_of_naming_and_ordering(read, text):
    assert_clean(read(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("4.1", ""), "line 3: T is missing"),
        (CLEAN.replace(",0.25", ""), r"line 3: the error \(sigma\) is missing"),
        (CLEAN.replace("4.1", "nan"), "line 3: T is 'nan', not a number"),
        (CLEAN.replace("1.25", "#N/A"), "line 4: z is '#N/A'"),
        (CLEAN.replace("0.25", "0"), "line 3: an error is 0: give a positive one"),
        (CLEAN.replace("1.25", "-1"), "line 4: the redshift -1 is negative"),
        (CLEAN.replace("1.25", "1089"), "line 4: .* over the limit"),
        (CLEAN.replace("2.725", "2725"), "line 2: .* give kelvin"),
        (CLEAN.replace(".", ","), "line 2: 5 cells under 3"),
        (CLEAN.replace("sigma", "sigma (mK)"), "line 1: .* not in K"),
        (CLEAN.replace("sigma", "sigma,error"), "two columns give sigma"),
        (CLEAN.replace("sigma", "upper"), "no column gives the errors"),
        ("z T sigma year\n0.5 0.25 2009\n", "line 2: .* a value is missing"),
        ("z T sigma ref\n1 0.5 4.1 0.25 A\n", "line 2: 5 cells under 4"),
        ("z,T,upper,lower\n1,5.4,5.9,5.0\n", "line 2: .* limits on T"),
        ("z,T,sigma,upper,lower\n1,5.4,1,1,1\n", "line 2: both sigma and"),
        (CLEAN + '2,"8,1\n', "quotation marks"),
        (BODY, "no header"),
        ("", "no header"),
        ("z,T,sigma\n", "too few rows"),
        (b"PK\x03\x04\x00\x00\x81\xff\x00", "not text"),
        pytest.param(CLEAN + "1,5,1\n" * 100_000, "limit of 100000 rows", id="many rows"),
        pytest.param(b" " * 20_000_001, "limit of 20 MB", id="large"),
    ],
)
def test_bad_tables(read, text, message):
    with pytest.raises(InputError, match=rf"table\.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (MATRIX.replace("-0.02", "0.2"), "row 3: the covariance is not positive definite"),
        (MATRIX.replace("0.07", "-0.07"), "row 2: the covariance is not positive definite"),
        (MATRIX.replace("-0.02", "0", 1), "row 2: the covariance is not symmetric"),
        (MATRIX.replace("0.07", ""), "line 2: an entry is missing"),
        (MATRIX.replace("0.07", "0.01"), "row 2: the variance is below"),
        (MATRIX[:-14], "ends after 2 rows"),
        ("1,0\n0,1\n", "no line holds 3 numbers"),
        ("1,0,0\n0,1,0\n0,0,1\n", "correlation matrix"),
    ],
)
def test_bad_covariances(read, matrix, message):
    with pytest.raises(InputError, match=rf"cov\.csv: .*{message}"):
        read(CLEAN, matrix)


def test_adding_rows_keeps_their_covariance_and_refuses_repeats(read):
    shipped = shipped_table()
    both = shipped + read("z,T\n0.68,4.5\n0.89,5.13\n", "0.03 0.001\n0.001 0.004\n")
    assert both.errors[37:, 37:].tolist() == [[0.03, 0.001], [0.001, 0.004]]
    assert both.errors[:37] == approx(np.c_[np.diag(shipped.errors**2), np.zeros((37, 2))])
    with pytest.raises(InputError, match=r"both tables have T = 7\.9"):
        shipped + read("z,T,sigma\n1.973,7.9,1\n")


EDITS = st.lists(
    st.tuples(
        st.integers(0, 60),
        st.integers(0, 3),
        st.binary(max_size=3) | st.text('0123456789.,;-e"# \t\r\n', max_size=4).map(str.encode),
    ),
    max_size=3,
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(EDITS, st.booleans())
def test_damaged_files_give_usable_numbers_or_one_line(read, edits, in_matrix):
    content = (MATRIX if in_matrix else CLEAN).encode()
    for start, length, new in edits:
        content = content[:start] + new + content[start + length :]
    try:
        table = read(CLEAN, content) if in_matrix else read(content)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert np.all(np.isfinite(table.T) & (table.T > 0) & (table.z >= 0))
        assert np.all((np.linalg.eigvalsh(table.errors) if in_matrix else table.errors) > 0)
