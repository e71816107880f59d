import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pysiren import PysirenError
from pysiren.basics.tables import MAX_LINE, numeric_column, read_table, read_toml

EXPECTED = {"H0": [67.5, 1234.5], "f_1[3]": [-0.25, 0.001]}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    def save(content, name="table.csv"):
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize(
    "content",
    [
        "H0,f_1[3]\n67.5,-0.25\n1234.5,1e-3",
        "\ufeffH0;f_1[3]\r\n67,5;-0,25\r\n1.234,5;0,001\r\n;\r\n",
        "sep=;\rH0;f_1[3];\r67.5;−0.25;\r1234.5;0.001;\r",
        'Run 3, best points\n\n"H0","f_1[3]"\n"67.5",-0.25\n\n"1,234.5",0.001\n# end\n',
        "# two good points\n# H0 f_1[3]\n  67.5   -0.25\n1234.5\t0.001\n",
        "My points\nH0\tf_1[3]\n# km/s/Mpc\t-\n67.5\t-0.25\nH0\tf_1[3]\n1234.5\t0.001\n",
        ',note, H0, f_1[3]\n0,"a, ""b""\nc", 67.5, -0.25\n1,,1234.5,0.001\n',
    ],
)
def test_tables_as_they_are_saved(saved, content):
    assert read_table(saved(content))[list(EXPECTED)].to_dict("list") == EXPECTED


@given(
    rows=st.lists(st.tuples(*[st.floats(allow_nan=False)] * 3), min_size=1, max_size=5),
    width=st.integers(1, 3),
    separator=st.sampled_from(",;\t| "),
    ending=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    title=st.sampled_from(["", "\ufeff", "# by hand\n", "Draws of 2 March\n"]),
)
def test_numbers_come_back_exactly(saved, rows, width, separator, ending, title):
    table = pd.DataFrame(rows, columns=["a", "b[1]", "C"]).iloc[:, :width]
    path = saved(title + table.to_csv(sep=separator, index=False, lineterminator=ending))
    assert read_table(path).to_dict("list") == table.to_dict("list")


def test_text_stays_text(saved):
    table = read_table(saved("name,note,x\n007,NA,1\n1e5,=é,\n"), text=["name"])
    assert table[["name", "note"]].to_dict("list") == {"name": ["007", "1e5"], "note": ["NA", "=é"]}
    assert np.isnan(table["x"].iloc[1])


def test_a_spreadsheet_error_is_no_comment(saved):
    with pytest.raises(PysirenError, match=r"'#DIV/0!' in row 2"):
        numeric_column(read_table(saved("x,y\n1,2\n#DIV/0!,3\n")), "x")


@pytest.mark.parametrize("ending", ["", "#1 x 2\n"])
def test_long_gzipped_table_with_chosen_columns(saved, ending):
    content = "a b c\n" + "".join(f"{i} x {i / 7!r}\n" for i in range(45_000)) + ending
    table = read_table(saved(gzip.compress(content.encode()), "t.gz"), known=lambda n: n != "b")
    assert table.to_dict("list") == {"a": [*range(45_000)], "c": [i / 7 for i in range(45_000)]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("1,2\n3,4\n", "no header"),
        ("a,b,c\n1,2,3\n4,5\n", "line 3 has 2 values"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4 has 3 values"),
        ("a,a\n1,2\n", "'a' appears more than once"),
        ("a;b\n1,234;5\n", "'1,234' in column 'a', line 2.*thousands"),
        ("a,b,c\nMsun,kg,Gpc\n1,2,3\n", "start titles and units with #"),
        ('a,b\n1,"2\n3,4\n', "line 2 opens a quotation"),
        ("a,b\n1,2\n".encode("utf-16"), "UTF-8"),
        pytest.param("a" * MAX_LINE, "longer than", id="long line"),
    ],
)
def test_refusals_name_the_file_and_the_cause(saved, content, cause):
    with pytest.raises(PysirenError, match=rf"table\.csv.*{cause}"):
        read_table(saved(content))


def test_toml(saved, tmp_path):
    assert read_toml(saved('\ufeff# mine\r\nmodel = "peak"\r\n')) == {"model": "peak"}
    with pytest.raises(PysirenError, match=r"m\.toml.*line 2"):
        read_toml(saved("a = 1\nb = 1,5\n", "m.toml"))
    with pytest.raises(PysirenError, match=r"absent\.toml: No such file"):
        read_toml(tmp_path / "absent.toml")
