"""One unbroken estimate: grows the chain of keyframes, and predicts beyond its end."""

import math
from dataclasses import replace

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.localizer.alignment.aligner import Aligner
from ctxnav_ros.localizer.core.batch import Batch
from ctxnav_ros.localizer.core.interval import SensorLog
from ctxnav_ros.localizer.core.keyframe import DISTRUSTED, Keyframe
from ctxnav_ros.localizer.core.platforms import PLATFORMS
from ctxnav_ros.localizer.core.rig import Rig
from ctxnav_ros.localizer.core.state import SIZE, Mode, State, Transition
from ctxnav_ros.localizer.core.window import Window
from ctxnav_ros.localizer.course import Course
from ctxnav_ros.localizer.health.aid_watch import AidWatch
from ctxnav_ros.localizer.health.recovery import Recovery
from ctxnav_ros.localizer.health.stall import StallWatch
from ctxnav_ros.localizer.motion import prediction
from ctxnav_ros.localizer.motion.kinematic import measure_turn, walkers_turn
from ctxnav_ros.localizer.sensors.aids import AidTerm
from ctxnav_ros.localizer.sensors.constraints import Constraints, usual_climb
from ctxnav_ros.localizer.sensors.gnss.sensor import SAME_INSTANT_S, Receiver
from ctxnav_ros.localizer.sensors.walking import Walker
from ctxnav_ros.measurements import SAME_EPOCH_S, Array, GnssEpoch, Signals
from ctxnav_ros.results import Context, PositionAid

KEYFRAME_S = 1.0  # the spacing of keyframes without GNSS
_LONGEST_INTERVAL_S = 1.5
_AID_REACH_S = 0.2  # an aid this soon after the newest keyframe joins it
_CLASSIFIER_LAG_S = 2.0


class Track:
    """The graph and everything that is learned along with it."""

    def __init__(
        self, config: Config, sensors: SensorLog, rig: Rig, start: State, raw: Signals | None
    ) -> None:
        """Start near a state, with a prior so wide that the first epoch decides."""
        self._config, self._sensors, self.rig = config, sensors, rig
        self._receiver, self._aligner = Receiver(config), Aligner(config)
        self._wheeled = PLATFORMS[config.platform].wheeled
        self._constraints, self._recovery = Constraints(config), Recovery(wheeled=self._wheeled)
        self.course = Course(config)
        self.batch: Batch | None = None
        self._last_good: Keyframe | None = None
        self._gnss_s = -math.inf
        self._aid_watch, self._stall_watch, self._walker = AidWatch(), StallWatch(), Walker()
        self._waiting: list[PositionAid] = []  # for a keyframe at or after their time
        self._new_aids: list[AidTerm] = []  # fused since the last keyframe was finished
        prior = prediction.first_transition(start, config)
        if raw is not None:
            self._receiver.follow_clock_step(prior, prior.noise, raw)
        self._window = self._open_window(prior.state, prior.noise)

    @property
    def newest(self) -> Keyframe:
        """The latest keyframe."""
        return self._window.newest

    def add_gnss(self, epoch: GnssEpoch, context: Context | None) -> bool:
        """Fuse an epoch at its own time; tell whether it came early enough for that."""
        self._gnss_s = max(self._gnss_s, epoch.utc_s)
        if self._receiver.hold(epoch):
            return True
        self._coast_to(epoch.utc_s - _LONGEST_INTERVAL_S + KEYFRAME_S)
        if self._receiver.needs_keyframe(epoch, self.newest):
            self._extend(epoch.utc_s, epoch.signals)
        keyframe = self._window.nearest(epoch.utc_s)
        if not self._receiver.add_epoch(keyframe, self._window.before(keyframe), epoch):
            return False
        self._reweight(keyframe, context)
        return True

    def add_aid(self, aid: PositionAid) -> bool:
        """Fuse an aid at its own time; tell whether it came early enough for that."""
        if aid.utc_s < self._window.keyframes[0].utc_s - _AID_REACH_S:
            return False
        if aid.utc_s - self.newest.utc_s > _AID_REACH_S:
            # A keyframe of its own would stand in the way of an epoch that is still to come.
            if aid.utc_s - self._gnss_s < KEYFRAME_S + self._config.localizer.max_latency_s:
                self._waiting.append(aid)
                return True
            self._coast_to(aid.utc_s - _LONGEST_INTERVAL_S + KEYFRAME_S)
            self._extend(aid.utc_s, None)
        keyframe = self._window.reaching(aid.utc_s - SAME_EPOCH_S)
        term = self._attach(keyframe, aid)
        self._window.refresh([keyframe])
        if term.admitted:
            for later in self._window.keyframes[keyframe.key - self._window.keyframes[0].key :]:
                later.support(keyframe.utc_s)
        self.course.follow(self.newest)
        return True

    def _attach(self, keyframe: Keyframe, aid: PositionAid) -> AidTerm:
        dt_s, turn = keyframe.interval.duration_s, keyframe.turn
        if keyframe.nominal.walks:
            turn = walkers_turn(keyframe.nominal, keyframe.interval)
        turn_radps = turn.angle_rad / dt_s if turn and dt_s else 0.0
        term = AidTerm(keyframe.nominal, aid, dt_s, turn_radps, self.rig)
        keyframe.add({f"aid {len(keyframe.aids)}": term})
        self._new_aids.append(term)
        return term

    def add_context(self, context: Context) -> None:
        """Reweight the epoch that a context describes, if it is still in the window."""
        keyframe = self._window.nearest(context.utc_s)
        if abs(keyframe.utc_s - context.utc_s) <= SAME_EPOCH_S:
            self._reweight(keyframe, context)
        if context.policy.weight < DISTRUSTED:
            self._retract(context)

    def has_work(self, utc_s: float) -> bool:
        """Tell whether `catch_up` would do anything."""
        return self.newest.utc_s + KEYFRAME_S <= utc_s or self._can_review()

    def catch_up(self, utc_s: float) -> None:
        """Use the time between epochs, so that the next one is answered quickly."""
        if self._can_review():
            self._window.review()
        self._coast_to(utc_s)

    def _can_review(self) -> bool:
        """Tell whether a review is due, and the newest keyframe is not waiting for its context."""
        context = self.newest.context
        return self._window.review_due and (
            context is None or context.utc_s >= self.newest.utc_s - SAME_EPOCH_S
        )

    def _coast_to(self, utc_s: float) -> None:
        """Add keyframes without GNSS up to this time."""
        while self.newest.utc_s + KEYFRAME_S <= utc_s:
            self._extend(self.newest.utc_s + KEYFRAME_S, None)
            self._reweight(self.newest, None)

    def restart(self) -> bool:
        """Start a new graph from the last good keyframe; False if that was tried already."""
        good, self._last_good = self._last_good, None
        self._new_aids, self._waiting = [], []
        if good is None:
            return False
        self.close(until_s=good.utc_s)
        self._window = self._open_window(good.estimate(), np.diag(4 * good.covariance.diagonal()))
        return True

    def close(self, until_s: float = math.inf) -> None:
        """End the chain, and smooth it up to this time if that is wanted."""
        self._retire([each for each in self._window.keyframes if each.utc_s < until_s])
        if self.batch is not None:
            self.batch.finish()

    def predict(self, utc_s: float) -> Keyframe:
        """Return a keyframe at this time that leaves the graph as it is."""
        keyframe = self.newest
        while utc_s - keyframe.utc_s > SAME_INSTANT_S:
            far = utc_s - keyframe.utc_s > _LONGEST_INTERVAL_S
            end_s = keyframe.utc_s + KEYFRAME_S if far else utc_s
            keyframe = self._follow(keyframe, Transition(keyframe.estimate()), end_s, None)
            keyframe.settle()
        return keyframe

    def _open_window(self, state: State, covariance: Array) -> Window:
        interval = self._sensors.interval(state.utc_s, state.utc_s)
        first = Keyframe(
            0, Transition(state), np.zeros(SIZE), covariance, interval, None, state.utc_s
        )
        return Window(first, self._config.localizer.window_s)

    def _reweight(self, keyframe: Keyframe, context: Context | None) -> None:
        keyframe.apply(context)
        self._window.refresh([keyframe])
        self.course.follow(self.newest)

    def _retract(self, context: Context) -> None:
        """Take back the GNSS of the last moments, which the classifier needed to be sure."""
        retracted = []
        for keyframe in self._window.keyframes:
            own = keyframe.context
            recent = 0 < context.utc_s - keyframe.utc_s <= _CLASSIFIER_LAG_S
            if recent and own is not None and own.policy.weight >= DISTRUSTED:
                keyframe.apply(replace(own, policy=context.policy))
                retracted.append(keyframe)
        if retracted:
            self._window.refresh(retracted)

    def _extend(self, utc_s: float, raw: Signals | None) -> None:
        """Learn from the newest keyframe, whose context has had its chance, and add the next."""
        last = self._last_good = self.newest
        self._constraints.learn(last.terms, last.interval.duration_s)
        self._window.review()
        change = Transition(last.estimate())
        self._receiver.learn(last, change)
        inertial = last.nominal.mode is Mode.INERTIAL
        aids, self._new_aids = self._new_aids, []
        astray = self._recovery.update(last, change, sliding=inertial and self._constraints.sliding)
        if self._stall_watch.update(last, change):
            self._sensors.refute_rest()
            self._walker.give_up(change)
        if self._aid_watch.update(last, aids, change) or astray:
            change.state.mode = Mode.KINEMATIC
            self._walker.give_up(change)
            self._aligner = self._aligner.successor()
            self._constraints.forgive_sliding()
            if astray and inertial and self._wheeled:  # a given mounting may be what is wrong
                self.rig = replace(self.rig, body_from_imu=None)
        if last.utc_s > self._recovery.paused_until_s:
            self._aligner.update(last, aids, change, self.rig)
            self._walker.update(last, aids, change)
        self._retire(self._window.append(self._follow(last, change, utc_s, raw)))
        for aid in self._waiting:
            if aid.utc_s <= utc_s:
                self._attach(self.newest, aid)
        self._waiting = [aid for aid in self._waiting if aid.utc_s > utc_s]

    def _retire(self, keyframes: list[Keyframe]) -> None:
        if self.batch is not None:
            for keyframe in keyframes:
                self.batch.add(keyframe)

    def _follow(
        self, last: Keyframe, change: Transition, utc_s: float, raw: Signals | None
    ) -> Keyframe:
        interval = self._sensors.interval(last.utc_s, utc_s)
        paused = utc_s <= self._recovery.paused_until_s
        turn = None if paused else measure_turn(change.state, interval, self._config)
        transition = change.then(
            prediction.predict(change.state, interval, turn, self.rig, self._config)
        )
        covariance = transition.propagate(last.covariance)
        if raw is not None and self._aid_watch.yield_to(raw, transition, covariance):
            covariance = transition.propagate(last.covariance)
        if raw is not None and self._receiver.follow_clock_step(transition, covariance, raw):
            covariance = transition.propagate(last.covariance)
        keyframe = Keyframe(
            last.key + 1,
            transition,
            last.error.copy(),
            covariance,
            interval,
            turn,
            last.supported_s,
            self._aid_watch.rival_m,
        )
        keyframe.add(self._constraints.terms(transition.state, interval, turn, self.rig))
        keyframe.add(self._walker.terms(transition.state, interval))
        climb_mps = PLATFORMS[self._config.platform].climb_sigma_mps
        keyframe.add(usual_climb(transition.state, covariance, climb_mps))
        return keyframe
