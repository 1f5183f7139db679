import numpy as np
import pytest

from stacjax.data.grid import Grid


def sphere(lat, lon):
    return Grid(("lat", "lon"), tuple(lat), tuple(lon), spherical=True)


def test_poles_count_a_little():
    area = sphere(np.linspace(90, -90, 181), range(360)).area()[:, 0]
    assert area[0] / area[90] == pytest.approx(np.radians(1) / 8, rel=1e-3)


def test_a_regional_grids_edge_rows_are_not_stretched():
    lat = np.arange(15, 76, 2.5)
    cosine = np.cos(np.radians(lat))
    np.testing.assert_allclose(
        sphere(lat, range(5)).area()[:, 0], cosine / cosine.mean(), rtol=1e-5
    )


@pytest.mark.parametrize(
    ("lon", "wraps"),
    [
        (range(360), True),
        (range(-180, 180, 5), True),
        (range(359), False),
        (range(200, 330), False),
    ],
)
def test_only_a_full_circle_wraps(lon, wraps):
    assert sphere([0, 1], lon).is_global is wraps
