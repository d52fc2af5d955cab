"""The keyframes that can still be reweighted, and the graph that holds them."""

from collections import deque

from ctxnav_ros.localizer.keyframe import Keyframe
from ctxnav_ros.localizer.smoother import Smoother
from ctxnav_ros.localizer.state import Transition
from ctxnav_ros.localizer.terms import fold, reweigh

_REVIEW_S = 2.0


class Window:
    """Keeps the graph's factors in step with the keyframes' weights.

    Weighing the newest keyframe against its prediction already gives the graph's own answer for
    it. So the graph is solved only when older keyframes may change.
    """

    def __init__(self, first: Keyframe, span_s: float) -> None:
        """Start a graph from its first keyframe."""
        self._span_s = span_s
        self._smoother = Smoother(span_s)
        self._smoother.add_first(first.key, first.utc_s, first.prior_covariance)
        self._reviewed_s = first.utc_s
        self._changed: dict[int, Keyframe] = {}
        self.keyframes = deque([first])
        self.refresh(first)

    @property
    def newest(self) -> Keyframe:
        """The latest keyframe."""
        return self.keyframes[-1]

    def nearest(self, utc_s: float) -> Keyframe:
        """Return the keyframe closest in time."""
        if utc_s >= self.newest.utc_s:
            return self.newest
        return min(self.keyframes, key=lambda keyframe: abs(keyframe.utc_s - utc_s))

    def before(self, keyframe: Keyframe) -> Keyframe | None:
        """Return the previous keyframe, if it is still in the window."""
        index = keyframe.key - self.keyframes[0].key
        return self.keyframes[index - 1] if index else None

    def append(self, keyframe: Keyframe, transition: Transition) -> None:
        """Link a new keyframe to the newest."""
        self._smoother.add_next(keyframe.key, transition, self.newest.error)
        self.keyframes.append(keyframe)
        # With a margin, so that no keyframe is touched in the update that marginalises it.
        while self.keyframes[0].utc_s < keyframe.utc_s - self._span_s + 1e-3:
            self._smoother.forget(self.keyframes.popleft().key)

    def refresh(self, keyframe: Keyframe) -> None:
        """Weigh a keyframe whose terms or context have changed."""
        if keyframe is self.newest:
            keyframe.settle()
        else:
            self._solve()
            reweigh(list(keyframe.terms.values()), self._smoother.error(keyframe.key))
        self._changed[keyframe.key] = keyframe
        if keyframe is not self.newest:
            self._solve()

    def review(self) -> None:
        """Now and then, weigh all keyframes again with what has been learned since."""
        if self.newest.utc_s - self._reviewed_s < _REVIEW_S - 0.05:
            return
        self._reviewed_s = self.newest.utc_s
        self._solve()
        for keyframe in self.keyframes if _ON else ():
            if reweigh(list(keyframe.terms.values()), self._smoother.error(keyframe.key)):
                self._changed[keyframe.key] = keyframe
        self._solve()
        self.newest.error = self._smoother.error(self.newest.key)
        self.newest.covariance = self._smoother.covariance(self.newest.key)

    def _solve(self) -> None:
        if self._changed:
            for key, keyframe in self._changed.items():
                self._smoother.set_measurements(key, *fold(list(keyframe.terms.values())))
            self._changed.clear()
            self._smoother.solve()


_ON = True
