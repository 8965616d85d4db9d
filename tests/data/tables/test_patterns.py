import numpy as np
import pytest

from nnlab.data import read_inference_data
from nnlab.errors import InputError

KILOS = [f"{n}.5 kg" for n in range(30)]


def format_column(*cells, separator=","):
    rows = [f"{cell}{separator}{'ab'[number % 2]}\n" for number, cell in enumerate(cells)]
    return f"x{separator}y\n" + "".join(rows)


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (format_column(1, 2, "three", 4), {}, "line 4, column 'x': 'three' is not a usable number"),
        (format_column("12%", "7%", 15), {}, "line 4, column 'x': '15' has no % sign"),
        (format_column(*KILOS, "300 g"), {}, "line 32, column 'x': '300 g' is not an amount in kg"),
        (format_column("$1", "$2", "€3"), {}, "line 4, column 'x': '€3' is among amounts in"),
        ("x,z,y\n1,2,a\nsee the note\n3,4,b\n", {}, "line 3 does not have the header's 3 cells"),
        ("x,z,y\none,2,a\n3,4,b\n5,6,a\n", {}, "line 2, column 'x': 'one'"),
        (format_column(1, 2, "inf"), {}, "line 4, column 'x': 'inf'"),
        (format_column(1.5, 2.5, "3,5", separator=";"), {}, "line 4, column 'x': '3,5'"),
        (format_column('"1,234"', 5), {}, "line 2, .*data.decimal"),
        (format_column("1.234", 5, separator=";"), {}, "line 2, .*data.decimal"),
        (format_column("01/02/2024", "03/04/2024"), {}, "line 2, .*data.dates"),
        (format_column("2024-02-01", "2024-02-30", "2024-03-01"), {}, "line 3, .*not a date"),
        (format_column("31/01/2024", "01/31/2024"), {}, "line 3, .*not a date"),
        ("x,y\n1,a\n2,b,c\n", {}, "line 3 does not have the header's 2 cells"),
        ("x,z,y\n1,2,a\n3,4,b\n5", {}, "line 4 does not have the header's 3 cells"),
        ('x,y\n1,a\n2,"b\n3,a\n', {}, "line 3: .*quotation marks"),
        ("x,x,y\n1,2,a\n3,4,b\n", {}, "2 columns named 'x'"),
        (format_column("59:30", "1:02:03"), {}, "line 2, .*minutes:seconds or hours:minutes"),
        ("x,w,y\n1,1,a\n2,-1,b\n", {"weight": "w"}, "line 3, column 'w': '-1' is not a weight"),
        ("x,t,y\n1,1,a\n2,,b\n", {"time": "t"}, "line 3, column 't': an empty cell is not a"),
        ("x,y\n", {}, "no rows"),
        ("\n", {}, "is empty"),
        ("x,price\n1,2\n", {"target": "prise"}, "Did you mean 'price'"),
        ("n,x,y\na,1,2.5\nb,2,3\na,4,1\nTotal,,\n", {}, "line 5, .*totals"),
        ("n,x,y\na,1,2.5\nb,2,3\na,4,1\n,7,6.5\n", {}, "line 5, .*totals"),
        ("x,y\n1,2.5\n2,3.5\n3,high\n", {}, "line 4, column 'y': 'high'"),
        ("x,s,y\n1,train,a\n2,tset,b\n", {"split": "s"}, "line 3, .*'tset'"),
        ("x,s,y\n1,test,a\n2,test,b\n", {"split": "s"}, "no pattern is marked for training"),
        ("x,g,s,y\n1,p,train,a\n2,p,test,b\n", {"split": "s", "group": "g"}, "in two splits"),
        ("x,n,y\n1,p,a\n2,p,b\n", {"sequence": "n"}, "line 3, .*sequence 'p'"),
        (format_column(1, 2), {"ignore": "x"}, "no input columns"),
    ],
)
def test_invalid_table_is_located(load_csv, text, keys, message):
    with pytest.raises(InputError, match=message):
        load_csv(text, **keys)


@pytest.mark.parametrize(
    ("text", "keys", "expected"),
    [
        (format_column('"1,234"', 5), {"decimal": "comma"}, [1.234, 5]),
        (format_column('"1,234"', 5), {"decimal": "point"}, [1234, 5]),
        (format_column("1.234", 5), {}, [1.234, 5]),
        (format_column("$12", "(3)", "−1e2"), {}, [12, -3, -100]),
        (format_column("$ 12", " $ -  "), {}, [12, 0]),
        (format_column("1970-02", "March 1970", "2nd Jan 1970"), {}, [31, 59, 1]),
        (format_column(*["Y", "N", "y", "no", "Yes"] * 3), {}, [1, 0, 1, 0, 1] * 3),
        (format_column("12%", 0.5), {}, [0.12, 0.5]),
        (format_column(*KILOS, "NA", 7), {}, [*np.arange(30) + 0.5, np.nan, 7]),
        (format_column(*(f"CHF {n}'000" for n in range(1, 30))), {}, np.arange(1, 30) * 1000),
        (format_column("average", "good", "total", "good"), {}, [0, 1, 2, 1]),
        (format_column("01/02/1970", "01/01/1970"), {"dates": "day_first"}, [31, 0]),
        (format_column("01/02/1970", "01/01/1970"), {"dates": "month_first"}, [1, 0]),
        (format_column(3, "-999.0", "lost"), {"missing": ["-999", "lost"]}, [3, np.nan, np.nan]),
        (format_column(30, 4, "x"), {"types": {"x": "category"}}, [1, 0, 2]),
        (format_column("NA", "EU", "", "total"), {}, [1, 0, np.nan, 2]),
        (format_column(*["AA", "Aa", "aa"] * 3), {}, [0, 1, 2] * 3),
        (format_column(*["2", "4", "more"] * 3), {}, [0, 1, 2] * 3),
        (format_column("2024_01", "2024_02"), {}, [0, 1]),
        (format_column(*[0, 1, 2] * 40, "3+"), {}, [0, 1, 2] * 40 + [3]),
        (format_column("15-Mar-75", "15/03/75", "Mar-75"), {}, [1899, 1899, 1885]),
        (format_column("1970-Q2", "1971Q1"), {}, [90, 365]),
        (format_column("1970-01-01 12:00 GMT+0900", "1970-01-01 03:00"), {}, [0.125, 0.125]),
        (format_column("9:30", "09:30:00", "9:30 PM", "12:15 a.m."), {}, [9.5, 9.5, 21.5, 0.25]),
        (format_column("9h30", "9.30 Uhr", "9pm", "NA"), {}, [9.5, 9.5, 21, np.nan]),
        (format_column("1h 30min", "PT1H30M", "45 min", "125:30:00"), {}, [1.5, 1.5, 0.75, 125.5]),
        (format_column("1 days 02:00:00", "-1 days +23:00:00", "-0:30"), {}, [26, -1, -0.5]),
        (format_column("18.00.00", "09.30.00"), {}, [18, 9.5]),
        (format_column("13.01.70", "01.02.70"), {}, [12, 31]),
        (format_column("5m", "10m", "5m"), {}, [0, 1, 0]),
    ],
)
def test_cell_values(load_csv, text, keys, expected):
    np.testing.assert_array_equal(load_csv(text, **keys).x[:, 0], expected)


@pytest.mark.parametrize(
    ("trained", "new", "expected"),
    [
        (KILOS, ["2 kg", 3], [2, 3]),
        (KILOS, ["2 lb"], "'2 lb' is not an amount in kg"),
        (["12%", "20%"], ["15%", 0.1], [0.15, 0.1]),
        (["12%", "20%"], [15], "'15' has no % sign"),
        ([0.12, 0.2], ["15%"], [0.15]),
        ([12, 20], ["15%"], "training had numbers like 16"),
    ],
)
def test_new_data_uses_training_units(load_csv, fit_and_encode, tmp_path, trained, new, expected):
    encoder, path = fit_and_encode(load_csv(format_column(*trained)))[0], tmp_path / "new.csv"
    path.write_text(format_column(*new))
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            read_inference_data(encoder, path)
    else:
        assert read_inference_data(encoder, path).x[:, 0].tolist() == expected


def test_long_table_keeps_rows_and_line_numbers(load_csv):
    rows = [f"{n / 4},person {n},box {n % 7},{n % 2}\n" for n in range(3000)]
    dataset = load_csv("x,name,box,y\n" + "".join(rows))
    assert dataset.dropped_columns == ["name"] and dataset.x[:, 0].tolist() == [
        n / 4 for n in range(3000)
    ]
    assert dataset.x[:, 1].tolist() == [n % 7 for n in range(3000)]
    with pytest.raises(InputError, match="line 3003, column 'x': 'lost'"):
        load_csv("x,name,box,y\n\n" + "".join(rows) + "lost,a,b,1\n")


def test_identifiers_are_dropped_with_message(load_csv):
    rows = [f"{n * 7},{n + 100},name{n},{n % 2 + 1},{n + 1990},{n > 14}\n" for n in range(30)]
    text = "CustomerID,record,name,shop_id,year,y\n" + "".join(rows)
    dataset = load_csv(text)
    assert dataset.dropped_columns == ["CustomerID", "record", "name"]
    assert [each[:2] for each in dataset.columns] == [("shop_id", "category"), ("year", "number")]
    assert all(
        f"Left out {name!r}" in " ".join(dataset.messages) for name in dataset.dropped_columns
    )
    assert "record" in load_csv(text, types={"record": "number"}).input_names


def test_postal_codes_are_categories(load_csv):
    rows = [f"{n * n + 9},{5550000 + n * n},{n % 3}2134,{n * n},{n % 2}\n" for n in range(30)]
    dataset = load_csv("customerid,Phone,ZIP,paid,y\n" + "".join(rows))
    assert [each[:2] for each in dataset.columns] == [("ZIP", "category"), ("paid", "number")]


def test_constant_column_and_rare_class_are_named(load_csv):
    messages = " ".join(load_csv("x,z,y\n" + "1,2,a\n1,3,b\n" * 5 + "1,4,c\n").messages)
    assert "every row, so of no use: x." in messages and "fewer than 5 patterns: 'c'" in messages


@pytest.mark.parametrize(
    ("targets", "keys", "classes"),
    [
        (["1.0", "10", "2", "1"] * 3, {}, ["1", "2", "10"]),
        (["NA", "no", "yes", "010"], {}, ["010", "NA", "no", "yes"]),
        ([1, 2, 3] * 4, {"task": "values"}, None),
        ([0.5, 1.5] * 4, {}, None),
        (range(0, 120, 10), {}, None),
        ([*range(1, 13)] * 5, {}, [str(number) for number in range(1, 13)]),
        ([*range(1, 13)] * 5, {"inference_version": 1}, None),
        ([*range(1, 13)] + [6, 7] * 24, {}, None),
    ],
)
def test_task_is_inferred(load_csv, targets, keys, classes):
    dataset = load_csv("x,y\n" + "".join(f"{n / 4},{t}\n" for n, t in enumerate(targets)), **keys)
    assert dataset.classes == classes and (dataset.task == "values") == (classes is None)


def test_summary_row_must_add_up(load_csv):
    dataset = load_csv("film,y\nTotal Recall,1.5\nUp,2\nMean Girls,7\nTotal,10.5\n")
    assert dataset.t[:, 0].tolist() == [1.5, 2, 7] and "(1): line 5." in dataset.messages[0]


def test_rows_without_target_are_dropped(load_csv):
    dataset = load_csv("x,y\n1,0.5\n2,\n3,NA\n4,7.5\n")
    assert dataset.x[:, 0].tolist() == [1, 4] and "(2): line 3, 4." in dataset.messages[0]


def test_missing_cells_get_training_median(load_csv, fit_and_encode):
    text = "x,s,y\n1,train,a\n2,train,b\n9,train,a\n,train,b\n1000,test,a\n,test,b\n"
    encoder, patterns = fit_and_encode(load_csv(text, split="s", scale="none"))
    assert encoder.feature_names == ["x", "x missing"]
    assert patterns.x[0].T.tolist() == [[1, 2, 9, 2, 1000, 2], [0, 0, 0, 1, 0, 1]]


def test_split_column_takes_precedence(load_csv):
    text = "x,s,y\n" + "".join(f"{n},{('Test', 'train')[n > 3]},{n % 2}\n" for n in range(24))
    assert list(load_csv(text, split="s", validation=None).splits) == ["train", "test"]
    splits = load_csv(text, split="s", test=0.5, validation=0.25).splits
    assert splits["test"].tolist() == [0, 1, 2, 3] and len(splits["validation"]) == 5


def test_sequence_padding_changes_nothing(load_csv, fit_and_encode):
    text = "n,a,b,s,y\np,1,5,train,u\nq,4,2,train,v\np,2,7,train,\np,6,3,train,u\nq,0,1,train,v\n"
    keys = {"sequence": "n", "split": "s", "tangents": ["time_shift"]}
    short, long = (load_csv(text + "r,9,9,test,u\n" * frames, **keys) for frames in (2, 8))
    assert short.x[:2].tolist() == [[[1, 5], [2, 7], [6, 3]], [[4, 2], [0, 1], [0, 0]]]
    short, long = fit_and_encode(short, "time_delay")[1], fit_and_encode(long, "time_delay")[1]
    assert short.lengths.tolist() == [[3, 2, 2]] and not long.x[0, 1, 2:].any()
    assert (short.x[0, :2] == long.x[0, :2, :3]).all()
    assert (short.tangents[0, :2] == long.tangents[0, :2, :, :3]).all()
    assert short.tangents[0, 1, 0, :2].all() and not long.tangents[0, 1, 0, 2:].any()


def test_one_hot_targets_are_classes(load_csv):
    text = "x,is_ash,is_elm,is_oak\n1,0,1,0\n2,1,0,0\n3,0,0,1\n"
    targets = ["is_ash", "is_elm", "is_oak"]
    for each in (text, text.replace(",0", ",False").replace(",1", ",True")):
        dataset = load_csv(each, target=targets)
        assert dataset.classes == targets
        assert dataset.labels.tolist() == [1, 0, 2]


def test_sentinel_target_is_refused_until_declared(load_csv):
    text = "x,y\n" + "".join(f"{n / 4},{n / 8 if n % 5 else -200}\n" for n in range(1, 41))
    with pytest.raises(InputError, match=r"line 6, .*'-200' is in 8 rows.*data\.missing to -200"):
        load_csv(text)
    assert load_csv(text, missing=-200).t.min() == 0.125
    assert load_csv(text, types={"y": "number"}).t.min() == -200
    assert "-200 recurs far from all" in " ".join(load_csv(text, target="x").messages)


@pytest.mark.parametrize(
    ("name", "compute_target", "is_input"),
    [
        ("dose", lambda n, noise: np.log(n) + noise, True),
        ("dose", lambda n, noise: noise, False),
        ("record", lambda n, noise: np.log(n) + noise, False),
        ("dose", lambda n, noise: np.where(n > 50, "a", "b"), False),  # sorted by class
    ],
)
def test_consecutive_integers_are_input_if_measured(load_csv, rng, name, compute_target, is_input):
    counter = np.arange(1, 101)
    rows = zip(
        counter, rng.random(100), compute_target(counter, rng.normal(0, 0.2, 100)), strict=True
    )
    dataset = load_csv(f"{name},other,y\n" + "".join(f"{n},{x},{y}\n" for n, x, y in rows))
    assert (name in dataset.input_names) == is_input


def test_timestamp_gives_trend_hour_weekday_and_season(load_csv, fit_and_encode, tmp_path):
    timestamps = np.datetime64("2024-01-01T00:00") + np.arange(1500) * np.timedelta64(6, "h")
    text = "when,y\n" + "".join(f"{each},{n / 8}\n" for n, each in enumerate(timestamps))
    dataset = load_csv(text)
    features = ["hour sin", "hour cos", "weekday", "season sin", "season cos"]
    assert dataset.input_names == ["when", *(f"when ({feature})" for feature in features)]
    # Tuesday, 2 January, at 06:00.
    np.testing.assert_allclose(dataset.x[5], [19724.25, 1, 0, 1, 0.02, 1], atol=0.01)
    encoder, patterns = fit_and_encode(dataset)
    (tmp_path / "new.csv").write_text("when\n2 Jan 2024 6:00 AM\n")
    new_data = read_inference_data(encoder, tmp_path / "new.csv")
    np.testing.assert_array_equal(
        encoder.encode(new_data, np.arange(1), float).x[0, 0], patterns.x[0, 5]
    )
    assert load_csv(text, types={"when": "date"}).input_names == ["when"]


@pytest.mark.parametrize(
    ("day_count", "features"),
    [(400, ["weekday"]), (730, ["weekday", "season sin", "season cos"])],
)
def test_time_series_needs_two_periods_of_a_cycle(load_csv, day_count, features):
    dates = np.datetime64("2024-01-01") + np.arange(day_count)
    text = "when,y\n" + "".join(f"{date},{n / 8}\n" for n, date in enumerate(dates))
    dataset = load_csv(text, time="when")
    assert dataset.input_names == ["when", *(f"when ({feature})" for feature in features)]


def test_sequence_frames_follow_time_column(load_csv, fit_and_encode, tmp_path):
    text = "n,t,x,y\np,10,3,a\nq,2,5,b\np,2,2,a\nq,1,4,b\np,1,1,a\nq,3,6,b\n"
    dataset = load_csv(text, sequence="n", time="t")
    assert dataset.x[..., 0].tolist() == [[1, 2, 3], [4, 5, 6]]
    assert dataset.times is None
    new_data = read_inference_data(fit_and_encode(dataset, "time_delay")[0], tmp_path / "table.csv")
    np.testing.assert_array_equal(new_data.x, dataset.x)


@pytest.mark.parametrize(
    ("trained", "new"),
    [(["no", "yes"], ["FALSE", "TRUE"]), (["False", "True"], [0, 1]), ([0, 1], ["N", "Y"])],
)
def test_two_valued_column_in_another_spelling(load_csv, fit_and_encode, tmp_path, trained, new):
    encoder, _ = fit_and_encode(load_csv(format_column(*trained)))
    (tmp_path / "new.csv").write_text(format_column(*new))
    assert read_inference_data(encoder, tmp_path / "new.csv").x[:, 0].tolist() == [0, 1]


def test_row_attributes(load_csv):
    rows = [f"{n:03},2024-01-{n:02},{n % 3},{n / 4},{'ab'[n % 2]}\n" for n in range(1, 13)]
    dataset = load_csv("Title\nid,day,w,x,y\n" + "".join(rows), time="day", weight="w")
    assert dataset.input_names == ["day", "x"]
    assert dataset.row_numbers.tolist() == list(range(3, 15))
    assert dataset.identifiers["id"][:2].tolist() == ["001", "002"]
    assert dataset.times.tolist() == list(range(19723, 19735))
    assert dataset.weights.tolist() == [1, 2, 0] * 4


def test_separate_validation_and_test_files(load_csv, tmp_path):
    text = "record,x,kind,y\n" + "".join(f"{n},{n / 4},k{n % 2},{'ab'[n % 2]}\n" for n in range(12))
    (tmp_path / "test.csv").write_text("Y;kind;x;record\nb;k1;7,5;0\nA;k0;8,5;1\n")
    (tmp_path / "validation.csv").write_text("x,kind,y\n9.5,k1,b\n")
    paths = {f"{split}_path": str(tmp_path / f"{split}.csv") for split in ("validation", "test")}
    dataset = load_csv(text, validation=None, test=None, **paths)
    splits = {name: rows.tolist() for name, rows in dataset.splits.items()}
    assert splits == {"train": list(range(12)), "validation": [12], "test": [13, 14]}
    assert dataset.x[12:].tolist() == [[9.5, 1], [7.5, 1], [8.5, 0]]
    assert dataset.labels[12:].tolist() == [1, 1, 0]
    assert dataset.row_numbers[12:].tolist() == [2, 2, 3]
    (tmp_path / "test.csv").write_text("x,kind,y\n1,k0,a\nlost,k0,a\n")
    with pytest.raises(InputError, match=r"test\.csv, line 3, column 'x': 'lost'"):
        load_csv(text, validation=None, test=None, **paths)
    (tmp_path / "test.csv").write_text("kind,y\nk0,a\n")
    with pytest.raises(InputError, match=r"test\.csv lacks the column 'x'"):
        load_csv(text, validation=None, test=None, **paths)


def test_pixel_table_becomes_images(load_csv, fit_and_encode, tmp_path):
    text = "y,p0,p1,p2,p3,p4,p5\na,0,1,2,3,4,255\nb,9,8,7,6,5,4\n"
    dataset = load_csv(text, shape=[2, 3], tangents=["shift"])
    assert dataset.image_shape == (2, 3)
    assert dataset.x[0].tolist() == [[0, 1, 2], [3, 4, 255]]
    encoder, patterns = fit_and_encode(dataset, "conv")
    assert patterns.tangents.shape == (1, 2, 2, 2, 3)
    (tmp_path / "new.csv").write_text("p5,p4,p3,p2,p1,p0\n4,5,6,7,8,9\n")
    np.testing.assert_array_equal(
        read_inference_data(encoder, tmp_path / "new.csv").x, dataset.x[1:]
    )
    with pytest.raises(InputError, match=r"data\.shape is \[2, 2\], which has 4 values.* 6 input"):
        load_csv(text, shape=[2, 2])


@pytest.mark.parametrize(
    ("name", "cell", "expected"),
    [
        ("order_date", 45322, 19753),
        ("Date", 20240131, 19753),
        ("timestamp", 1706659200, 19753),
        ("created_at", 1706659200000, 19753),
        ("salary", 45322, 45322),
    ],
)
def test_number_is_date_under_date_name(load_csv, name, cell, expected):
    assert load_csv(f"{name},y\n{cell},a\n{cell},b\n").x[0, 0] == expected


def test_new_data_may_spell_names_with_spaces(load_csv, fit_and_encode, tmp_path):
    encoder, _ = fit_and_encode(load_csv("floor_area,y\n1,a\n2,b\n"))
    (tmp_path / "new.csv").write_text("Floor Area\n3\n")
    assert read_inference_data(encoder, tmp_path / "new.csv").x.tolist() == [[3]]
