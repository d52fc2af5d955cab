"""A table's rows come in the order of their keys, and each key once."""

import numpy as np
import pytest
from input_files import write

from ctxnav_ros.errors import InputError
from ctxnav_ros.io.formats.csv.table import read_table
from ctxnav_ros.io.reading import ReadPass

T0 = 1_700_000_000
COLUMNS = ("utc_s", "beacon", "range_m")


def ranges(folder, rows, keys=2):
    lines = (",".join(map(str, row)) + "\n" for row in [COLUMNS, *rows])
    path = write(folder / "ranges.csv", "".join(lines))
    return read_table(path, COLUMNS, (), ReadPass(), keys=keys)


def test_a_second_key_tells_the_rows_of_one_stamp_apart(tmp_path):
    rows = [(T0 + second, beacon, 10.0 + beacon) for second in range(9) for beacon in range(4)]
    np.testing.assert_array_equal(ranges(tmp_path, rows[::-1] + rows[:5]), rows)
    with pytest.raises(InputError, match="share one stamp, such as"):
        ranges(tmp_path, rows, keys=1)


def test_rows_that_differ_under_one_key_are_refused_by_that_keys_name(tmp_path):
    with pytest.raises(InputError, match="share one stamp and one beacon"):
        ranges(tmp_path, [(T0, 1, range_m) for range_m in range(9)])


def test_of_two_rows_with_one_key_the_earlier_in_the_file_counts(tmp_path):
    rows = [(T0 + second, 0, 9.0) for second in range(40_000)]  # several batches
    np.testing.assert_array_equal(ranges(tmp_path, [*rows[::-1], (T0 + 39_999, 0, 1.0)]), rows)


@pytest.mark.parametrize(
    "cell", ["1,234.5", "1.234,5", "1 234.5", "1'234", "1,234,567", "1\N{NBSP}234,5", "1,234"]
)
def test_one_number_with_a_thousands_mark_is_refused_and_not_left_out(tmp_path, cell):
    rows = [(f"{T0 + second}.5", 0, f'"{cell}"' if second == 7 else 999) for second in range(50)]
    with pytest.raises(InputError, match=r"ranges.csv: line 9 .* range_m.*no thousands marks"):
        ranges(tmp_path, rows)


def test_three_digits_after_a_decimal_comma_are_decimals(tmp_path):
    rows = [(f'"{T0 + second},5"', 0, '"1,234"') for second in range(50)]
    assert set(ranges(tmp_path, rows)[:, 2]) == {1.234}


def test_a_crowded_epoch_is_refused_by_its_keys_name(tmp_path):
    with pytest.raises(InputError, match=r"more than 512 rows.*the column beacon"):
        ranges(tmp_path, [(T0, beacon, 10.0) for beacon in range(600)])
