import re

import numpy as np
import pandas as pd
import pytest

from stacjax import InputError, Layout, read_table
from stacjax.tables.summary import print_table

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {"sales": RNG.normal(1500, 200, 20).round(2), "mean temp": RNG.normal(0, 5, 20).round(1)},
    pd.date_range("2024-01-25", periods=20, name="date"),
)
CSV = CLEAN.to_csv(lineterminator="\n")


@pytest.fixture
def read(tmp_path):
    def from_text(text, **layout):
        (tmp_path / "t.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(tmp_path / "t.csv", Layout(**layout))

    return from_text


def assert_clean(table):
    frame = table.to_frame()
    np.testing.assert_array_equal(frame, CLEAN)
    assert list(frame) == list(CLEAN)
    assert frame.index.tolist() == CLEAN.index.tolist()


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        CLEAN.to_csv(sep=";", decimal=","),
        CLEAN.to_csv(sep="\t"),
        CLEAN.to_csv(sep=" "),
        CLEAN.to_csv(decimal=","),
        CLEAN.to_csv(sep=" ", decimal=","),
        CLEAN.to_csv(sep="\t", date_format="%a, %d %b %Y %H:%M"),
        CLEAN.to_csv(sep=";", float_format=lambda x: f"{x:,.2f} €".translate({44: " ", 46: ","})),
        CLEAN.to_csv(float_format=lambda x: f"({-x})" if x < 0 else f"${x:,}"),
        CLEAN.to_csv(float_format="{:,.2f}".format),
        "\ufeff" + CSV.replace("\n", "\r\n"),
        "Sales in 2024\n\n" + CSV + "Source: the shop\n",
        "Sales,,\nUnit:,kg,\n" + CSV.replace("\n", "\n,,\n\n"),
        CSV.replace("temp\n", "temp\n-,kg,K\n") + "Total,1,2\n",
        CSV.replace("\n", ",\n").replace(",", ", "),
        CSV + CSV.splitlines()[-1] + "\n2024-02-14,,\n",
        CLEAN[::-1].to_csv(),
        CSV.replace("\n", ",\n").replace("temp,", "temp"),
        "Source,ONS\nHeight,120\nlat,lon,zone\n52.5,13.4,1\n" + CSV,
        CLEAN.assign(shop="Store 12").to_csv(sep="\t"),
        CLEAN.tz_localize("Europe/Rome").to_csv(),
        CSV + "Total 2024,1,2\nAverage,1,2\n",
        CLEAN[:10].to_csv() + CLEAN[10:].to_csv(),
        CLEAN.reset_index().assign(site="a b").to_csv(index=False),
        CLEAN.reset_index().to_csv(),
        CLEAN.set_axis(pd.RangeIndex(45316, 45336, name="Date")).to_csv(),
        *(
            CLEAN.to_csv(date_format=form)
            for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y%m%d", "%d-%b-%y", "%B %d, %Y")
        ),
    ],
    ids=lambda text: text[:50],
)
def test_a_file_as_people_save_it_gives_the_clean_table(read, text):
    assert_clean(read(text))


def test_other_sources_give_the_clean_table(read, tmp_path):
    CLEAN.to_parquet(tmp_path / "t.parquet")
    for source in (CLEAN, CLEAN.reset_index(), CLEAN.astype(str), tmp_path / "t.parquet"):
        assert_clean(read_table(source))
    assert_clean(read(CLEAN.T.to_csv(), transpose=True))
    assert_clean(read_table(CLEAN.T, Layout(transpose=True)))
    np.save(tmp_path / "t.npy", CLEAN)
    np.savetxt(tmp_path / "t.txt", CLEAN, header="a b")
    for name in ("t.npy", "t.txt"):
        np.testing.assert_array_equal(read_table(tmp_path / name).values, CLEAN)


@pytest.mark.parametrize("names", [range(4), range(1990, 1994), [773869, 767541, 5, 717447]])
def test_a_header_of_numbers_is_no_row(read, names):
    frame = pd.DataFrame(RNG.normal(size=(12, 4)), columns=names)
    np.testing.assert_array_equal(read(frame.to_csv(index=False)).values, frame)
    np.testing.assert_array_equal(read(frame.to_csv()).values, frame)
    np.testing.assert_array_equal(read(frame.to_csv(index=False, header=False)).values, frame)
    assert len(read(frame.to_csv(index=False), header=False).values) == 13


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2023-01-31", periods=15, freq="ME"),
        pd.date_range("2020-01-01", periods=15, freq="QS"),
        pd.date_range("2000-01-01", periods=15, freq="YS"),
        pd.date_range("2024-01-02", periods=15, freq="B"),
        pd.date_range("2023-01-01", periods=15, freq="BME"),
        pd.date_range("2024-01-07", periods=15, freq="W"),
        pd.date_range("2024-03-19", periods=15, freq="D", tz="Europe/Rome"),
        pd.date_range("2024-03-30 13:00", periods=15, freq="h", tz="Europe/Rome"),
        pd.period_range("2020-01", periods=15, freq="M"),
        pd.timedelta_range(0, periods=15, freq="10min"),
        pd.Index(np.arange(15) / 10, name="t"),
        pd.RangeIndex(1990, 2020, 2),
        pd.RangeIndex(15),
    ],
    ids=lambda index: str(index[1]),
)
def test_the_index_is_continued(index):
    table = read_table(pd.DataFrame({"a": RNG.normal(size=12)}, index[:12]))
    assert not np.isnan(table.values).any()
    assert table.labelled(np.zeros((3, 1)), [0]).index.tolist() == index[12:].tolist()


def test_dates_in_several_columns(read):
    dates, values = pd.date_range("2024-01-01", periods=12, freq="6h"), RNG.normal(size=12)
    for parts in (
        {"Date": dates.strftime("%Y-%m-%d"), "Time": dates.strftime("%H:%M")},
        {"date": dates.date, "hour": dates.hour},
        {"year": dates.year, "month": dates.month, "day": dates.day, "hour": dates.hour},
    ):
        frame = read(pd.DataFrame(parts | {"a": values}).to_csv(index=False)).to_frame()
        assert (frame.index.tolist(), list(frame)) == (dates.tolist(), ["a"])


@pytest.mark.parametrize("form", ["%b %y", "%B-%y", "%YM%m", "%Y %b", "%m/%Y", "%Y,%b"])
def test_months_newest_first(read, form):
    months = pd.date_range("1968-06-01", periods=14, freq="MS")
    rows = "".join(f"{month.strftime(form)},{n}.5\n" for n, month in enumerate(months[::-1]))
    frame = read(("year,month" if "," in form else "month") + ",a\n" + rows).to_frame()
    assert (frame.index.tolist(), frame["a"].iloc[-1]) == (months.tolist(), 0.5)


def test_quarters_years_across_and_columns_that_only_sound_like_time(read):
    quarters = "".join(f"Q{n % 4 + 1} {2020 + n // 4},{n}.5,{n // 4},{n}\n" for n in range(9))
    table = read("when,a,hours,day_length\n" + quarters)
    assert (str(table.time_axis), list(table.names)) == ("3 months", ["a", "hours", "day_length"])
    wide = pd.DataFrame(RNG.normal(size=(3, 11)), columns=[*range(2020, 2010, -1), "Total"])
    table = read(wide.rename_axis("id").to_csv(), transpose=True)
    np.testing.assert_array_equal(table.values, wide.iloc[:, -2::-1].T)
    assert_clean(read_table(CLEAN.assign(shop="a").set_index("shop", append=True)[::-1]))


def test_a_first_row_that_only_resembles_a_header_is_kept(read):
    assert len(read("shift,a\n" + 5 * "Night,1.5\nDay,2.5\n").values) == 10
    assert len(read("1,2,3,0.5\n" + 9 * "4,4,4,1.5\n").values) == 10


def test_a_time_without_a_row_is_a_gap():
    table = read_table(CLEAN.drop(CLEAN.index[5]))
    assert np.argwhere(np.isnan(table.values)).tolist() == [[5, 0], [5, 1]]
    assert "1 time(s) have no row" in table.notes[0]


FIRSTS = "date,a\n" + "".join(f"01/{month:02}/2024,{month}.5\n" for month in range(1, 13))
THOUSANDS = "a;b\n" + 10 * "1.234;5\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "t.csv: It is empty"),
        ("a,b\n", "no rows of numbers"),
        (CLEAN[:5].to_csv(), "5 times of 2 variables, and a forecast needs 8"),
        (CSV.encode("utf-16"), "not UTF-8"),
        (CSV + "2024-02-14,oops,1\n", 'Column sales holds numbers, but line 22 has "oops"'),
        (CSV.replace("temp\n", "temp\n2024-01-24,<1,<1\n"), 'line 2 has "<1"'),
        (CSV + "2024-02-14,inf,1\n", 'line 22 has "inf"'),
        (CSV + "2024-02-14,1,2,3\n", "Line 22 has 4 cells"),
        (CSV + "2024-02-30,1,2\n", "line 22 is empty or no date: 2024-02-30"),
        (CSV + "2024-02-13,1,2\n", "different rows for the time 2024-02-13"),
        (CSV + "2024-02-14 09:00,1,2\n", "uneven.*--time none"),
        (CSV + "2025-02-14,1,2\n", "366 of those times have no row"),
        (FIRSTS, "01/02/2024 could have its day or its month first"),
        (THOUSANDS, "1.234 could have a decimal mark or a thousands mark"),
        ("a\n" + 10 * "1,5\n", "one column with decimal commas"),
        (10 * (20_001 * "1," + "1\n"), "20,002 variables, and the limit is 20,000"),
    ],
    ids=lambda text: str(text)[-30:],
)
def test_a_doubtful_file_gets_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_table_of_genes_by_times_points_to_transpose(read, capsys):
    genes = pd.DataFrame(RNG.random((84, 22)), columns=range(1, 23))
    print_table(read(genes.to_csv(index=False)))
    assert re.search("(?s)84 times x 22 variables.*--transpose", capsys.readouterr().out)


def test_options_settle_the_doubt(read):
    assert str(read(FIRSTS, date_format="%d/%m/%Y").time_axis) == "1 month"
    assert read(THOUSANDS, decimal="comma").values[0].tolist() == [1234, 5]
    assert len(read(CSV + "2025-02-14,1,2\n", time="none").values) == 21


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "t.npy", np.array([{}], object))
    with pytest.raises(InputError, match="allow_pickle"):
        read_table(tmp_path / "t.npy")


def test_the_real_tables(real_data):
    shapes = {
        "gene.csv": (84, 22),
        "TS.csv": (90, 207),
        "solar.txt": (450, 51),
        "TF.npy": (40, 228),
    }
    for name, shape in shapes.items():
        assert read_table(real_data / "tables" / name).values.shape == shape
    gene = real_data / "tables/gene.csv"
    assert "--transpose" in read_table(gene).notes[-1]
    assert read_table(gene, Layout(transpose=True)).time_axis.following(1).tolist() == [23]
