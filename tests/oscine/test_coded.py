import numpy as np
import pytest

from oscine.coded import Coded, coded, crossed

_DRAWS = np.random.default_rng(0).integers(0, 3000, 5000)


@pytest.mark.parametrize("rows", [0, 1, 30, 5000])
@pytest.mark.parametrize(
    "column",
    [
        _DRAWS,
        _DRAWS.astype(np.int16),
        _DRAWS % 2 == 0,
        _DRAWS / 7,
        _DRAWS * 2**40,
        np.zeros(5000),
        _DRAWS.astype("U5"),
        np.array([f"a long and shared start {n}".encode() for n in _DRAWS]),
        np.array([f"equal but not the same object {n % 9}" for n in _DRAWS], object),
        np.repeat(_DRAWS, 2)[::2],
    ],
    ids=lambda column: str(column.dtype),
)
def test_values_come_once_in_the_order_of_their_first_rows(column, rows):
    cells = column[:rows].tolist()
    for found in (coded(column[:rows]), coded(cells)):
        assert found.values == list(dict.fromkeys(cells))
        assert found.tolist() == cells


def test_crossed_columns_group_rows_as_tuples_would():
    columns = [_DRAWS % 3, np.ones(5000, int), _DRAWS % 200]
    expected = {}
    for row, key in enumerate(zip(*columns, strict=True)):
        expected.setdefault(key, []).append(row)
    found = crossed(*map(coded, columns)).members()
    assert [(key, rows.tolist()) for key, rows in found] == list(expected.items())


def test_joined_columns_keep_their_rows():
    joined = Coded.joined([coded(list("aba")), coded([]), coded(list("bc"))]).merged()
    assert (joined.values, joined.tolist()) == (list("abc"), list("ababc"))
