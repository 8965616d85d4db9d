import pytest

from nnlab.data import read_inference_data
from nnlab.errors import InputError

# The cell 3.0 on line 7 equals the position of the target.
ROWS = [f"{n * 0.5:.1f},{(n * 7) % 11 + 0.25},{('ash', 'elm', 'oak')[n % 3]}\n" for n in range(60)]
HEADERLESS = "".join(ROWS)


@pytest.mark.parametrize("target", [3, "3", "last", "column 3"])
@pytest.mark.parametrize("separator", [",", " ", "\t", ", "])
def test_headerless_target_by_position(load_csv, target, separator):
    dataset = load_csv(HEADERLESS.replace(",", separator), target=target)
    assert dataset.classes == ["ash", "elm", "oak"]
    assert dataset.x.shape == (60, 2)
    assert dataset.x[0].tolist() == [0, 0.25]
    assert "There is no header" in dataset.messages[0]


@pytest.mark.parametrize(
    ("first_row", "body", "has_header"),
    [
        ("0.35,0.05,1", "0.82,0.27,1\n0.33,-0.98,0\n", False),
        ("low,big,acc", "low,med,unacc\nhigh,big,acc\nlow,med,acc\nhigh,med,unacc\n", False),
        ("price,doors,class", "low,more,unacc\nhigh,two,acc\nlow,two,acc\nhigh,two,unacc\n", True),
        ("0,1,2", "0.82,0.27,1\n0.33,-0.98,0\n", True),
        ("400,402,404,kind", "0.1,0.2,0.3,a\n0.2,0.1,0.4,b\n", True),
        ("land,2019,2020", "Peru,0.2,0.3\nChad,0.1,0.4\n", True),
        ("?,1.5,a", "2.5,0.5,b\n1.5,2.5,a\n", False),
    ],
)
def test_header_is_inferred(load_csv, first_row, body, has_header):
    dataset = load_csv(f"{first_row}\n{body}", target="last")
    assert dataset.row_numbers[0] == (2 if has_header else 1)


def test_header_key_overrides_inference(load_csv):
    assert len(load_csv(HEADERLESS, target=3, header=True)) == 59
    assert len(load_csv("p,q\nr,s\nt,q\n", target=2, header=False)) == 3


def test_name_takes_precedence_over_position(load_csv):
    dataset = load_csv("0,1,2\n0.5,1.5,7.5\n0.25,2.5,8.5\n", target=1)
    assert dataset.t[:, 0].tolist() == [1.5, 2.5]


def test_other_keys_take_positions(load_csv):
    dataset = load_csv("a,b,c,y\n1,2,3,p\n4,5,6,q\n", ignore=[1], types={"3": "category"})
    assert [column[:2] for column in dataset.columns] == [("b", "number"), ("c", "category")]


def test_name_in_headerless_table_is_refused(load_csv):
    with pytest.raises(InputError, match=r"without a header, so give a position from 1 to 3"):
        load_csv(HEADERLESS, target="species")


@pytest.mark.parametrize(
    "text",
    ["1.5,2.5,oak\n", "1.5 2.5\n", "length,width\n1.5,2.5\n", "column 2,column 1\n2.5,1.5\n"],
)
def test_headerless_run_reads_new_data(load_csv, fit_and_encode, tmp_path, text):
    encoder, _ = fit_and_encode(load_csv(HEADERLESS, target="last"))
    (tmp_path / "new.csv").write_text(text)
    assert read_inference_data(encoder, tmp_path / "new.csv").x.tolist() == [[1.5, 2.5]]


def test_headerless_new_data_may_lack_first_column_target(load_csv, fit_and_encode, tmp_path):
    encoder, _ = fit_and_encode(load_csv(HEADERLESS, target=1))
    (tmp_path / "new.csv").write_text("2.5,elm\n")
    assert read_inference_data(encoder, tmp_path / "new.csv").x.tolist() == [[2.5, 1]]
    (tmp_path / "new.csv").write_text("2.5\n")
    with pytest.raises(InputError, match="the same 3, or 2 without the target"):
        read_inference_data(encoder, tmp_path / "new.csv")


def test_repeated_numeric_header_is_dropped(load_csv):
    dataset = load_csv("400,402,y\n0.1,0.2,a\n400,402,y\n0.3,0.4,b\n")
    assert dataset.row_numbers.tolist() == [2, 4]


def test_last_comment_line_is_header(load_csv):
    dataset = load_csv("# made by me\n# a b y\n1 2 0.5\n3 4 1.5\n5 6 2.5\n", target="last")
    assert dataset.input_names == ["a", "b"]


def test_spaces_and_tabs_may_be_mixed(load_csv):
    dataset = load_csv('18.5   8   307.0\t"ford torino"\n15.5   6   350.0\t"amc rebel"\n', target=1)
    assert dataset.x.tolist() == [[8, 307, 1], [6, 350, 0]]
