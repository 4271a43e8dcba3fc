"""Series files as people save them."""

import numpy as np
import pytest

from distfv.errors import InputError
from distfv.io.points import read_points
from distfv.io.records import read_record


@pytest.fixture
def record(tmp_path):
    def read(text, **how):
        (tmp_path / "series.csv").write_bytes(text.encode())
        return read_record(tmp_path / "series.csv", **how)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "0,0.5\n1800,2.25\n3600,-1",
        "time,level\r\n0,0.5\r\n1800,2.25\r\n3600,-1\r\n",
        "time,level\r0,0.5\r1800,2.25\r3600,-1\r",
        "\ufeff0;0,5\n1800;2,25\n3600;-1\n",
        "Tide at Pier 4, 2023\n\nTime (s)\tLevel\n0\t0.5\n\n1800\t2.25\n\t\n3600\t-1\n",
        "# comment\n  0.0E+00   5.0E-01\n  1.8D+03   2.25 # peak\n# more\n  3600  \u22121\n",
        "0 0,5\n1800 2,25\n3600 -1\n",
        '"t","z",,\n"0","0,5",,\n"1800","2,25",,\n,,,\n"3600","-1",,\n',
        ",t,z\n,0,0.5\n,1800,2.25\n,3600,-1\n",
        "t | z\n0 | 0.5\n1800 | 2.25\n3600 | -1\n",
        "time (min), z\n0, 0.5\n30, 2.25\n60, -1\n",
        "Hours;z\n0;0,5\n0,5;2,25\n1;-1\n",
        "level,time\n0.5,0\n2.25,1800\n-1,3600\n",
        "site,t,z,remark\nA,0,0.5,\nA,1800,2.25,peak\nA,3600,-1,\n",
        't,z\n0,0.5\n"1,800",2.25\n"3,600.0",-1\n',
        "0;0,5\n1\u00a0800;2,25\n3\u00a0600;-1\n",
        "Gauge 4 in 2023\n# t z\n0 0.5\n1800 2.25\n3600 -1\n",
        "0:00,0.5\n0:30,2.25\n01:00:00,-1\n",
    ],
)
def test_the_same_series_saved_in_other_ways(record, text):
    found = record(text)
    assert (found.times.tolist(), found.values.tolist()) == ([0, 1800, 3600], [0.5, 2.25, -1])
    assert not found.is_dated


@pytest.mark.parametrize(
    "stamp",
    ["2023-08-27 {}:00", "2023-08-27T{}:00:00Z", "2023/08/27 {}:00", "27.08.2023 {}:00",
     "27/08/2023 {}:00", "8/27/2023 {}:00 AM", "27 Aug 2023 {}:00", "27-Aug-23 {}:00",
     "2023-08-27,{}:00", "20230827T{}0000"],
)  # fmt: skip
def test_dates_in_other_spellings(record, stamp):
    found = record(f"when,rain\n{stamp.format(10)},1\n{stamp.format(11)},2\n")
    start = np.datetime64("2023-08-27T10:00", "s").astype(int)
    assert (found.times.tolist(), found.values.tolist()) == ([start, start + 3600], [1, 2])


def test_dates_may_be_in_any_column(record):
    found = record("rain,when\n1,2023-08-27 10:00\n2,2023-08-27 11:00\n")
    assert (np.diff(found.times).tolist(), found.values.tolist()) == ([3600], [1, 2])


def test_columns_by_heading_or_number(record):
    text = "Date,Time,Temp,Rain\n2023-08-27,10:00,5,1\n2023-08-27,11:00,6,2\n"
    assert record(text, column="rain").values.tolist() == [1, 2]
    assert record("0,5,1\n1,6,2\n", column=2).values.tolist() == [5, 6]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row of a time and a value"),
        ("t,a,b\n0,1,2\n", "2 columns of values.*'a', 'b'"),
        ("0,1\n10,1O\n", "line 2: '1O' is not a number"),
        ("0,1O\n10,1\n", "line 1: '1O' is not a number"),
        ("0,1\n10,1e999\n", "line 2: '1e999' is not a number"),
        ("0,1\n10,2\nTotal,3\n", "line 3: 'Total' is not a time"),
        ("0;900\n10;1,250\n", "line 2: the comma in '1,250'"),
        ("0;0,5\n1.800;2\n", "the comma in '0,5'"),
        ("01/02/2024,1\n01/03/2024,2\n", "line 1: '01/02/2024' may have the day or the month"),
        ("date,a\n45165.5,1\n45166,2\n", "line 2: '45165.5' is not a date"),
        ("2024-02-28,1\n2024-02-31,2\n", "line 2: '2024-02-31' is not a date"),
    ],
)
def test_unclear_files_are_refused_by_line(record, text, message):
    with pytest.raises(InputError, match=message):
        record(text)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("error", ["#DIV/0!", "#N/A", '"#REF!"'])
def test_a_failed_formula_is_not_taken_for_a_comment(record, tmp_path, error, end):
    with pytest.raises(InputError, match="line 3 starts with the error #"):
        record(end.join(["0,1", "# a comment", f"{error},2", "20,3"]))
    with pytest.raises(InputError, match="line 3 starts with the error #"):
        read_points(tmp_path / "series.csv", 2)
