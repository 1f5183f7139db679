import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import ellipk

from stacjax.datasets.simulated import incompressible, mechanics, plumes, reaction, tunnel, wake
from stacjax.datasets.simulated.mechanics import LINKAGES
from stacjax.datasets.simulated.recording import centres
from stacjax.datasets.simulated.render import draw


def compiled(function, *arguments):
    """The result in NumPy, from one compilation and not one for each operation."""
    return jax.device_get(jax.jit(lambda: function(*arguments))())


def period(signal, interval):
    """The mean time between upward crossings of zero."""
    signal = np.asarray(signal, float)
    (before,) = np.nonzero((signal[:-1] < 0) & (signal[1:] >= 0))
    assert len(before) > 2
    return interval * np.diff(before - signal[before] / np.diff(signal)[before]).mean()


@pytest.mark.parametrize("name", ["double_pendulum", "elastic_pendulum"])
def test_a_linkage_keeps_its_energy(name):
    linkage = LINKAGES[name]
    place = np.float32([2, -1.5, 0] if linkage.stiffness else [2, -1.5])
    energies = jax.jit(lambda start: jax.vmap(linkage.energies)(*linkage.move(start, 120)))
    kinetic, potential = map(np.asarray, energies((place, np.zeros_like(place))))
    assert np.ptp(kinetic + potential) < 1e-3 * kinetic.max()


@pytest.mark.parametrize(
    ("name", "share"), [("single_pendulum", 1), ("swingstick_non_magnetic", 2 / 3)]
)
def test_a_wide_swing_has_the_period_of_the_elliptic_integral(name, share):
    linkage = LINKAGES[name]
    angles, _ = compiled(linkage.move, (np.float32([2]), np.float32([0])), 600)
    expected = 4 * np.sqrt(share * linkage.lengths[0] / 9.81) * ellipk(np.sin(1.0) ** 2)
    assert period(angles[:, 0], mechanics.INTERVAL) == pytest.approx(expected, rel=1e-4)


def test_a_disc_is_drawn_in_its_place_with_its_area():
    disc = jnp.array([[[0.3, 0.5], [0.3, 0.5]]])
    picture = compiled(draw, disc, np.array([0.2]), np.ones((1, 1)), np.zeros(1), 64)[..., 0]
    assert 4 * picture.mean() == pytest.approx(np.pi * 0.2**2, rel=0.01)
    positions = centres(64, 2) - 1
    centre = picture.sum(0) @ positions, picture.sum(1) @ -positions
    np.testing.assert_allclose(centre / picture.sum(), (0.3, 0.5), atol=1e-3)


@pytest.mark.slow
def test_the_wake_sheds_at_the_known_frequency_with_no_divergence():
    """Williamson's Strouhal number at Reynolds number 180 is 0.19. The walls add a few percent."""
    fluid = compiled(wake.wake, 1.0, 100)
    assert 1 / period(fluid.v[:, 32, 56], wake.INTERVAL) == pytest.approx(0.2, rel=0.08)
    box = incompressible.Box(8, 14, np.zeros((64, 112)), 0)
    assert np.abs(incompressible.divergence(box, fluid.u, fluid.v)).max() < 1e-3
    assert np.abs(fluid.u[:, 31:33, 32]).max() < 0.05


def test_a_warm_bubble_rises_and_trades_potential_energy_for_kinetic():
    y, x = np.meshgrid(centres(40, 1), centres(40, 1), indexing="ij")
    heat = np.exp(-((x - 0.5) ** 2 + (y - 0.3) ** 2) / 0.02)[None].astype("f")
    box = incompressible.Box(1, 1, np.zeros((40, 40)), viscosity=0.0, buoyancy=1.0)
    fluid = compiled(incompressible.solve, box, heat, 1, 0.6, 30)
    kinetic = (np.sum(fluid.u**2) + np.sum(fluid.v**2)) / 2
    assert kinetic > 1
    assert kinetic == pytest.approx(np.sum(y * np.asarray(fluid.scalars[0] - heat)), rel=0.01)
    assert float(fluid.scalars.sum()) == pytest.approx(float(heat.sum()), rel=1e-5)


def test_the_tunnels_soot_is_what_a_t_squared_fire_has_made():
    """Until it reaches the outlet."""
    soot = compiled(tunnel.fire, 187.6, 1.0, 12).scalars[-1, 1]
    made = 0.024 / 46 * 187.6 * 12**3 / 3
    assert soot.mean() * 5 * 10 * 50 * 7 / 6 == pytest.approx(made, rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("flow", [plumes.air_dancer, plumes.lava_lamp, plumes.fire])
def test_a_plume_rises_unsteadily_with_no_divergence(flow):
    fluid = compiled(flow, jax.random.key(0), 20)
    box = incompressible.Box(1, 1, np.zeros((48, 48)), 0)
    assert np.abs(incompressible.divergence(box, fluid.u, fluid.v)).max() < 1e-3
    carried = fluid.scalars[:, 0]
    assert jnp.sum(carried * incompressible.at_centres(fluid)[1]) > 0
    assert np.abs(carried[-1] - carried[0]).max() > 0.1


def test_the_reaction_stays_between_its_bounds_and_keeps_moving():
    fields = compiled(reaction.gray_scott, jax.random.key(0), 60)
    assert fields.min() >= 0
    assert fields.max() <= 1
    assert np.abs(fields[-1] - fields[-10]).max() > 0.1
