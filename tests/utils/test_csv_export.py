import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from mnist_demo.utils.csv_export import format_csv, format_kaggle_csv


def test_format_kaggle_csv_numbers_rows_from_one():
    assert format_kaggle_csv(["7", "-1", "a,b"]) == 'ImageId,Label\n1,7\n2,-1\n3,"a,b"\n'


@given(text=st.text('=+-@ \t\r\n;,"a'), delimiter=st.sampled_from(",;\t"))
def test_format_csv_prevents_formula_injection(text, delimiter):
    content = format_csv([text, "b"], [[text, text]])
    for row in csv.reader(io.StringIO(content, newline=""), delimiter=delimiter):
        assert not any(cell.lstrip(" ").startswith(tuple("=+-@")) for cell in row)
    assert [len(row) for row in csv.reader(io.StringIO(content, newline=""))] == [2, 2]
