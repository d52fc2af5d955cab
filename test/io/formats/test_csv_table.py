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


def test_a_crowded_epoch_is_refused_by_its_keys_name(tmp_path):
    with pytest.raises(InputError, match=r"more than 512 rows.*the column beacon"):
        ranges(tmp_path, [(T0, beacon, 10.0) for beacon in range(600)])
