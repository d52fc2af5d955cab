from dataclasses import fields, replace

import numpy as np
import pytest

from benchmarks.context import context_figures
from ctxnav_ros.config import Config
from ctxnav_ros.context.classifier import ContextClassifier
from ctxnav_ros.gnss.indicator import GnssIndicator
from ctxnav_ros.gnss.indicators import GnssIndicators
from ctxnav_ros.measurements import FixQuality, GnssEpoch
from ctxnav_ros.results import ContextLabel, MotionState
from ctxnav_ros.sim.drive import Drive
from ctxnav_ros.sim.scenario import Scenario


def reception(top, spread, low, high, k, chi2, strong=12):
    return GnssIndicators(
        0.0,
        has_fix=True,
        has_satellites=True,
        received_count=12,
        strong_count=strong,
        reference_cn0_dbhz=48.0,
        top_drop_db=top,
        drop_spread_db=spread,
        low_loss_db=low,
        high_loss_db=high,
        top_rician_k_db=k,
        residual_chi2=chi2,
        sats=("G01", "G02"),
        los_probability=np.array([0.3, 0.0]),
    )


OPEN = reception(-0.5, 1.5, 1, 0.5, 27, 0.2)
STREET = reception(0, 5.8, 11, 4.5, 17, 40)
CANYON = reception(1, 6.5, 13, 8, 14, 50)
TREES = reception(3, 4, 11, 8, 6.5, 5)
NOTHING_HEARD = GnssIndicators(0.0, has_satellites=True)
NO_FIX = GnssIndicators(0.0)
FIX = GnssIndicators(0.0, has_fix=True, fix_sigma_m=2.5, fix_jump_m=0.3)


def classify(*spans, hz=1, still_from_s=np.inf):
    """Return the context at each epoch, from pairs of a duration and the indicators during it."""
    classifier, contexts = ContextClassifier(Config()), []
    for seconds, indicators in spans:
        for _ in range(round(seconds * hz)):
            utc_s = (len(contexts) + 1) / hz
            classifier.add_motion(MotionState(utc_s, utc_s >= still_from_s, True, np.nan))
            contexts.append(classifier.add_indicators(replace(indicators, utc_s=utc_s)))
    return contexts


@pytest.mark.parametrize("gnss", ["view", "raw"])
@pytest.mark.parametrize(("seed", "systems"), [(3, "GEC"), (4, "GE")])
def test_the_simulated_zones_are_recognised(gnss, seed, systems):
    accepted = {
        "open_sky": {"open_sky"},
        "urban_canyon": {"urban_canyon", "dense_urban"},
        "dense_forest": {"dense_forest", "light_forest"},
        "deep_indoor": {"deep_indoor"},
    }
    drive = Drive(Scenario(seed=seed, gnss=gnss, systems=systems, imu_hz=0, wheel_hz=0))
    indicator, classifier = GnssIndicator(Config()), ContextClassifier(Config())
    hits = {zone: [] for zone in accepted}
    for epoch in drive.measurements():
        context = classifier.add_indicators(indicator.add_gnss(epoch))
        zone = drive.truth_at(epoch.utc_s).context
        hits[zone].append(context.label in accepted[zone])
        assert context.probabilities.sum() == pytest.approx(1)
    assert min(np.mean(zone) for zone in hits.values()) > 0.8


def test_the_belief_does_not_depend_on_the_epoch_rate():
    slow, fast = (classify((10, STREET), (5, CANYON), hz=hz)[hz - 1 :: hz] for hz in (1, 10))
    for a, b in zip(slow[3:], fast[3:], strict=True):
        assert a.probabilities == pytest.approx(b.probabilities, abs=0.05)


def test_indicators_of_one_instant_replace_each_other():
    classifier = ContextClassifier(Config())
    for utc_s in (1.0, 2.0, 3.0):
        classifier.add_indicators(replace(NOTHING_HEARD, utc_s=utc_s))
        context = classifier.add_indicators(replace(CANYON, utc_s=utc_s))
    assert context.probabilities == pytest.approx(classify((3, CANYON))[-1].probabilities)


def test_one_odd_epoch_does_not_change_the_label():
    contexts = classify((10, OPEN), (0.2, CANYON), (2, OPEN), hz=5)
    assert {context.label for context in contexts} == {ContextLabel.OPEN_SKY}


def test_a_standstill_holds_the_context_against_mild_evidence():
    spans = (10, STREET), (60, CANYON)
    assert classify(*spans)[-1].label is ContextLabel.URBAN_CANYON
    assert classify(*spans, still_from_s=10)[-1].label is ContextLabel.DENSE_URBAN


def test_strong_evidence_overrides_the_hold():
    assert classify((10, CANYON), (3, OPEN), still_from_s=5)[-1].label is ContextLabel.OPEN_SKY


@pytest.mark.parametrize("hz", [1, 10])
@pytest.mark.parametrize(("inside", "outside"), [(NOTHING_HEARD, CANYON), (NO_FIX, FIX)])
def test_no_label_locks_good_gnss_out(inside, outside, hz):
    """Guards against GNSS staying gated out after an outage, even at a standstill."""
    contexts = classify((5, outside), (600 / hz, inside), (1 / hz, outside), hz=hz, still_from_s=0)
    assert contexts[-2].label is ContextLabel.DEEP_INDOOR
    assert contexts[-1].policy.weight > 0.95


def test_weak_signals_that_agree_are_not_indoors():
    weak = reception(15, 2, 18, 17, 8, 2, strong=0)
    assert classify((30, weak))[-1].policy.weight > 0.99
    assert classify((30, replace(weak, residual_chi2=300)))[-1].label is ContextLabel.LIGHT_INDOOR


def test_a_dead_link_is_unknown_rather_than_indoors():
    classifier = ContextClassifier(Config())
    classifier.add_indicators(OPEN)
    assert classifier.tick(1.0) is None
    silent = classifier.tick(60.0)
    assert (silent.label, silent.policy.weight, silent.sats) == (ContextLabel.UNKNOWN, 1.0, ())


def test_fixes_alone_leave_most_on_unknown_and_widen_with_their_errors():
    plain, jumpy, rtk = (
        classify((20, fix))[-1]
        for fix in (
            FIX,
            replace(FIX, fix_jump_m=20.0),
            replace(FIX, fix_quality=FixQuality.RTK_FIXED, fix_sigma_m=0.02),
        )
    )
    assert plain.label is jumpy.label is ContextLabel.UNKNOWN
    assert rtk.label is ContextLabel.OPEN_SKY
    assert rtk.policy.fix_scale < plain.policy.fix_scale < jumpy.policy.fix_scale


def test_a_weak_signal_is_direct_under_trees_or_open_sky_and_reflected_in_a_canyon():
    canyon, trees, open_sky = (classify((10, i))[-1].los_probability for i in (CANYON, TREES, OPEN))
    assert canyon[0] < 0.3
    assert min(trees[0], open_sky[0]) > 0.7
    assert canyon[1] == trees[1] == open_sky[1] == 0


def test_patchy_input_always_gives_proper_probabilities():
    """Guards against a NaN from thinned, partial or jumbled epochs reaching the localizer."""
    rng = np.random.default_rng(0)

    def thinned(part, optional):
        if part is None or rng.random() < 0.3:
            return None
        rows = rng.permutation(len(part.sats))[: rng.choice([0, 1, 3, 4, 5, 6, 30])]
        arrays = {field.name: getattr(part, field.name)[rows] for field in fields(part)[1:]}
        for name in optional:
            arrays[name][rng.random(len(rows)) < rng.choice([0, 0.3, 1])] = np.nan
        return replace(part, sats=tuple(part.sats[row] for row in rows), **arrays)

    indicator, classifier = GnssIndicator(Config()), ContextClassifier(Config())
    for epoch in Drive(Scenario(gnss_hz=5, imu_hz=0, wheel_hz=0)).measurements():
        patchy = GnssEpoch(
            epoch.utc_s + rng.choice([0, 0, 0, -0.2, -9]),
            epoch.fix if rng.random() < 0.5 else None,
            thinned(epoch.view, ("elevation_deg", "azimuth_deg")),
            thinned(epoch.signals, ("cn0_dbhz", "range_rate_mps")),
        )
        if indicators := indicator.add_gnss(patchy):
            context = classifier.add_indicators(indicators)
            assert context.probabilities.sum() == pytest.approx(1)
            assert len(context.los_probability) == len(set(context.sats)) == len(context.sats)
            assert ((context.los_probability >= 0) & (context.los_probability < 1)).all()


@pytest.mark.parametrize("name", ["berlin", "whampoa_m8t", "tst_pixel4"])
def test_real_canyons_read_neither_as_forest_nor_as_indoors(data_dir, name):
    shares = context_figures(data_dir / "gnss" / name)["shares"]
    assert shares["dense_urban"] + shares["urban_canyon"] > 0.93


def test_the_real_tunnel_reads_as_indoors_for_as_long_as_it_lasts(data_dir):
    shares = context_figures(data_dir / "gnss" / "tunnel_pixel4")["shares"]
    assert shares["deep_indoor"] + shares["light_indoor"] == pytest.approx(137 / 401, abs=0.02)


def test_a_labelled_run_is_recognised(data_dir):
    assert context_figures(data_dir / "gnss" / "toulouse_b")["balanced_accuracy"] > 0.85
