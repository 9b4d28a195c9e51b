import numpy as np
import pytest

from tinyiborm.methods.actor_critic.distributions import Categorical, Mixture, project


def test_projection_keeps_mass_and_the_mean_inside_the_support(rng):
    atoms = np.linspace(-4, 6, 11)
    masses = rng.dirichlet(np.ones(11), 50)
    for points in (
        rng.uniform(-4, 6, (50, 11)),
        rng.choice(atoms, (50, 11)),
        rng.normal(0, 20, (50, 11)),
    ):
        projected = project(points, masses, atoms)
        assert (projected >= 0).all()
        np.testing.assert_allclose(projected.sum(1), 1)
        np.testing.assert_allclose(
            projected @ atoms, (masses * points.clip(-4, 6)).sum(1), atol=1e-9
        )
    np.testing.assert_allclose(project(np.tile(atoms, (50, 1)), masses, atoms), masses, atol=1e-12)


@pytest.mark.parametrize("head", [Categorical(-9, 9, 9), Mixture(3, np.random.default_rng(0))])
def test_a_density_integrates_to_one_and_has_the_stated_mean(rng, head):
    outputs, at = rng.normal(size=9), np.linspace(-40, 40, 40_001)
    outputs[[0, -1]] = -20  # nothing at the ends of the support, or in a wide Gaussian
    density = head.density(outputs, at)
    assert np.trapezoid(density, at) == pytest.approx(1, abs=1e-3)
    assert np.trapezoid(density * at, at) == pytest.approx(head.mean(outputs), abs=1e-3)
