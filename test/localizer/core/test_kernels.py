"""The robust kernels, and the bound's radius."""

import numpy as np
import pytest

from ctxnav_ros.localizer.core import kernels
from ctxnav_ros.localizer.output import protection_level_m
from ctxnav_ros.rotations import about_up


@pytest.mark.parametrize("name", kernels.KERNELS)
def test_every_kernel_keeps_an_inlier_and_discounts_outliers_on_both_sides(name):
    inlier, late, early = kernels.KERNELS[name]().weights(np.array([0.1, 30.0, -30.0]), rounds=9)
    assert inlier > 0.9
    assert late == pytest.approx(early)
    assert late < 0.05


def test_the_learned_mixture_finds_where_the_outliers_are():
    kernel, rng = kernels.LearnedMixture(), np.random.default_rng(0)
    for _ in range(300):
        kernel.learn(np.r_[rng.normal(0, 1, 10), rng.normal(20, 5, 10)], dt_s=1.0)
    assert kernel.means[1] == pytest.approx(20, abs=1)
    assert kernel.shares == pytest.approx([0.5, 0.5], abs=0.05)


def test_the_reflection_mixture_blames_a_late_range_sooner_than_an_early_one():
    late, early = kernels.reflection_mixture(
        np.array([2.5, -2.5]), np.ones(2), np.full(2, 0.3), tail=10.0, side=1.0, pull=0.2
    )
    assert late < 0.2 < 0.5 < early


@pytest.mark.parametrize("minor_m", [0.0, 1.0, 2.0, 3.0])
def test_the_bound_holds_99_percent_of_a_gaussian(minor_m):
    root = about_up(0.7)[:2, :2] * [3.0, minor_m]
    radii_m = np.linalg.norm(np.random.default_rng(0).normal(size=(200_000, 2)) @ root.T, axis=1)
    assert protection_level_m(root @ root.T) == pytest.approx(np.quantile(radii_m, 0.99), rel=0.015)
