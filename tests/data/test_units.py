import numpy as np
import pytest
import xarray as xr

from stacjax import InputError
from stacjax.data.read.reading import read_record
from stacjax.data.units import Conversion, find_conversion


def in_units(data, units, **attrs):
    return data.assign(t2m=data["t2m"].assign_attrs(units=units, **attrs))


def halves(data):
    """Two files that share two days."""
    return data.isel(time=slice(6)), data.isel(time=slice(4, None))


@pytest.mark.parametrize(
    ("value", "units", "expected", "wanted"),
    [
        (20, "degC", 293.15, "K"),
        (293.15, "Kelvin", 20, "degrees C"),
        (20, "C", 68, "deg F"),
        (1013, "hPa", 101300, "Pa"),
        (1013, "mb", 101300, "Pa"),
        (0.002, "m", 2, "mm"),
        (3600, "knots", 1852, "m s**-1"),
        (3600, "kt", 1852, "ms-1"),
        (1, "kg m-2 s-1", 86400, "kg/m2/day"),
        (8, "g/kg", 0.008, "kg kg**-1"),
        (50, "%", 0.5, "1"),
    ],
)
def test_conversions_there_and_back(value, units, expected, wanted):
    conversion = find_conversion(units, wanted, "x", [])
    assert conversion.apply(np.float64(value)) == pytest.approx(expected)
    assert conversion.inverse().apply(np.float64(expected)) == pytest.approx(value)


@pytest.mark.parametrize(
    "pair",
    [
        ("degK", "kelvin"),
        ("m s-1", "m/s"),
        ("mbar", "hPa"),
        ("kg/kg", "1"),
        ("dBZ", "dBZ"),
        ("", "K"),
    ],
)
def test_other_spellings_of_the_same_units_change_nothing(pair):
    assert find_conversion(*pair, "x", []) == Conversion()


@pytest.mark.parametrize(
    "pair",
    [
        ("K", "Pa"),
        ("kg m-2", "mm"),
        ("s", "Hz"),
        ("dBZ", "mm/h"),
        ("dBm", "mW"),
        ("(0 - 1)", "%"),
        ("m of water equivalent", "mm"),
        ("ppm", "kg/kg"),
        ("degrees", "1"),
        ("mm/month", "mm/day"),
    ],
    ids=" to ".join,
)
@pytest.mark.filterwarnings("error")
def test_what_is_impossible_or_in_doubt_is_refused(pair):
    with pytest.raises(InputError, match=r"x is in .*, but .* is expected\. Convert it first"):
        find_conversion(*pair, "x", [])


def test_files_take_the_units_of_the_first_and_repeats_still_agree(waves):
    data = in_units(waves(10) - 273.15, "degC")
    early, late = halves(data)
    record = read_record([early, in_units(late + 273.15, "K")])
    np.testing.assert_allclose(record.frames[..., 0], data["t2m"], atol=1e-4)
    assert record.schema.variables[0].units == "degC"
    assert record.notes == ("Converted t2m in dataset 2 from K to degC.",)
    with pytest.raises(InputError, match="hold different values"):
        read_record([early, in_units(late + 273.16, "K")])


def test_a_model_reads_in_its_own_units_and_labels_in_the_files(waves):
    kelvin, fahrenheit = read_record(waves(6)), in_units(1.8 * waves(6) - 459.67, "degF")
    record = read_record(fahrenheit, like=kelvin.schema)
    np.testing.assert_allclose(record.values, kelvin.values, atol=1e-4)
    warmer = record.label(record.values + 1, record.times)["t2m"].drop_vars("lead_time")
    assert warmer.attrs == {"units": "degF"}
    xr.testing.assert_allclose(warmer, fahrenheit["t2m"] + 1.8, atol=1e-4)


@pytest.mark.parametrize(
    ("units", "attrs"), [("K", {}), ("degF", {"long_name": "Temperature anomaly"})]
)
def test_an_anomaly_is_never_given_an_offset(waves, units, attrs):
    anomalies = waves(10) - 280
    early, late = halves(anomalies)
    early = in_units(early, "degC")
    late = in_units(late * (1.8 if units == "degF" else 1), units, **attrs)
    for files in ([early, late], [late, early]):
        with pytest.raises(InputError, match="may be a difference or an anomaly"):
            read_record(files)
    record = read_record([early, in_units(late, units, units_metadata="temperature: difference")])
    np.testing.assert_allclose(record.frames[..., 0], anomalies["t2m"], atol=1e-5)


def test_a_temperature_that_only_looks_like_a_difference_can_say_so(waves):
    early, late = halves(waves(10))
    late = in_units(late - 273.15, "degC", long_name="Bias-corrected temperature")
    record = read_record([early, in_units(late, "degC", units_metadata="temperature: on_scale")])
    np.testing.assert_allclose(record.frames[..., 0], waves(10)["t2m"], atol=1e-4)
