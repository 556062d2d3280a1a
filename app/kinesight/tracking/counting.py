"""A count of people that does not flicker."""

TIME_LAPSE_S = 2.0
"""Frames this far apart cannot confirm each other, so each counts by itself."""


class SteadyCount:
    """A count that follows a rise that lasts `rise_s`, and a fall that lasts `fall_s`."""

    def __init__(self, rise_s: float, fall_s: float) -> None:
        self.rise_s, self.fall_s = rise_s, fall_s
        self.value = self._candidate = self._since_us = 0
        self._t_us: int | None = None

    def __call__(self, count: int, t_us: int) -> int:
        interval_s = 0 if self._t_us is None else (t_us - self._t_us) / 1e6
        self._t_us = t_us
        if interval_s >= max(TIME_LAPSE_S, self.rise_s if count > self.value else self.fall_s):
            self.value = count
        if (count - self.value) * (self._candidate - self.value) <= 0:
            self._candidate, self._since_us = count, t_us
        rising = count > self.value
        # Of the counts seen since the change began, only the nearest has held throughout.
        self._candidate = (min if rising else max)(self._candidate, count)
        if t_us - self._since_us >= 1e6 * (self.rise_s if rising else self.fall_s):
            self.value = self._candidate
        return self.value
