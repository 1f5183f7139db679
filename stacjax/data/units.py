"""Converting values between units, where that is possible and leaves no doubt."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from stacjax.errors import InputError

# How weather files spell units that pint does not know, or would misread: C as coulombs, mb as
# millibarns, kt as kilotonnes. They are matched in lower case, without spaces or underscores.
_SPELLINGS = {
    "K": r"(deg(rees?)?|°)?(k|kelvins?)",
    "degC": r"(deg(rees?)?|°)?(c|celsius)",
    "degF": r"(deg(rees?)?|°)?(f|fahrenheit)",
    "m/s": r"m/s|ms(\*\*|\^)?-1",
    "knot": r"kts?",
    "hPa": r"mb",
}
# To pint these are all plain numbers, but a share by volume is no share by mass, nor an angle.
_KINDS_OF_RATIO = (r"1|%|percent", r"[kmu]?g ?(/ ?kg|kg\S*-1)", r"ppm", r"deg(rees?)?|rad(ians?)?")
_DIFFERENCE = re.compile(
    r"anom|diff|delta|change|increment|bias|error|spread|range|deviation|(?<![a-z])std|depression"
)
_LEAST_KELVIN = 100  # Colder than any weather, and more than any anomaly.


class Conversion(NamedTuple):
    """converted = scale * value + offset. The default changes nothing."""

    scale: float = 1.0
    offset: float = 0.0

    def apply(self, values: np.ndarray) -> np.ndarray:
        if self == Conversion():
            return values
        return (self.scale * values.astype(np.float64) + self.offset).astype(values.dtype)

    def inverse(self) -> "Conversion":
        return Conversion(1 / self.scale, -self.offset / self.scale)


def find_conversion(
    units: str, wanted: str, name: str, samples: Iterable[xr.DataArray]
) -> Conversion:
    """From `units` to `wanted`. If either is blank, they are taken to be the same.

    Args:
        name: What to call the variable in a refusal.
        samples: Some of its frames, with their attributes. They are read only where the two
            scales have different zeros, to tell a temperature from a difference of temperatures.
    """
    source, target = _spelled(units), _spelled(wanted)
    if not (source and target) or source == target:
        return Conversion()
    problem = f"{name} is in {units}, but {wanted} is expected"
    conversion = _by_pint(source, target)
    if conversion is None:
        raise InputError(f"{problem}. Convert it first.")
    if conversion.offset and _is_difference(list(samples), problem):
        return Conversion(conversion.scale)
    return conversion


def _spelled(units: str) -> str:
    bare = re.sub(r"[\s_]", "", units.lower())
    return next((name for name, form in _SPELLINGS.items() if re.fullmatch(form, bare)), units)


@cache
def _registry() -> Any:  # noqa: ANN401
    """Made on first use: that takes a while, and most data needs no conversion."""
    import pint

    # CF writes a power without a sign for it, as in kg m-2 s-1.
    return pint.UnitRegistry(preprocessors=[lambda s: re.sub(r"(?<=[a-zA-Z])(?=-?\d)", "**", s)])


def _by_pint(source: str, target: str) -> Conversion | None:
    """None if pint cannot convert, or if its answer cannot be trusted."""
    registry = _registry()
    try:
        offset, one, two = registry.convert(np.arange(3.0), source, target).tolist()
        is_ratio = registry.Unit(source).dimensionless
    except Exception:  # pint's parser raises all kinds of error on free text.
        return None
    scale = one - offset
    if not np.isclose(two - one, scale, atol=0):  # Such as decibels.
        return None
    if not offset and np.isclose(scale, 1, rtol=1e-12, atol=0):
        return Conversion()
    if is_ratio and not any(
        re.fullmatch(kind, source) and re.fullmatch(kind, target) for kind in _KINDS_OF_RATIO
    ):
        return None
    if ("month" in source) != ("month" in target):  # Months differ in length.
        return None
    return Conversion(scale, offset)


def _is_difference(samples: list[xr.DataArray], problem: str) -> bool:
    """What CF's `units_metadata` says. Without that, refuse what might be a difference."""
    declared = {str(s.attrs.get("units_metadata")).rpartition(":")[2].strip() for s in samples}
    if len(known := declared & {"difference", "on_scale"}) == 1:
        return "difference" in known
    if known or any(map(_looks_like_difference, samples)):
        raise InputError(
            f"{problem}, and it may be a difference or an anomaly, to which no offset applies. "
            'Convert it first, or set its attribute units_metadata to "temperature: difference" '
            'or "temperature: on_scale".'
        )
    return False


def _looks_like_difference(sample: xr.DataArray) -> bool:
    attrs = [sample.attrs.get(key, "") for key in ("long_name", "standard_name", "cell_methods")]
    if _DIFFERENCE.search(" ".join(map(str, [sample.name, *attrs])).lower()):
        return True
    in_kelvin = _spelled(str(sample.attrs.get("units"))) == "K"
    return in_kelvin and bool(sample.max() < _LEAST_KELVIN)
