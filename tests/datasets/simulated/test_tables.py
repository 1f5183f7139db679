import numpy as np

from stacjax import simulate_lorenz, simulate_pendulum


def test_the_pendulum_keeps_its_energy_under_an_orthonormal_lift():
    values = simulate_pendulum().to_numpy()
    first = values[0] / 2.4
    angle = values @ first
    speed_squared = np.sum(values**2, 1) - angle**2
    np.testing.assert_allclose(speed_squared / 2 - 9.81 * np.cos(angle), -9.81 * np.cos(2.4), 1e-4)
    assert abs((simulate_pendulum(noise=0.3) - values).stack().std() - 0.3) < 0.01


def test_lorenz_takes_euler_steps_on_a_ring():
    table = simulate_lorenz()
    now, change = table.iloc[30], table.diff().iloc[31] / 0.02
    expected = [
        10 * (now.y0 - now.x0) + 0.1 * now.x29,
        20 * now.x0 - now.y0 - now.x0 * now.z0,
        now.x0 * now.y0 - 8 / 3 * now.z0,
    ]
    np.testing.assert_allclose(change[:3], expected)
    np.testing.assert_array_equal(table.iloc[0], np.random.RandomState(1).rand(90))
