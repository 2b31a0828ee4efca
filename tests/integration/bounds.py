# SPDX-License-Identifier: LGPL-2.1-or-later
"""Bounds for what a live recording shows, derived from its number of samples.

    assert rows["inner"]["self"] == bounds.share(0.5, samples=info["samples"], seconds=1.0)
    assert stacks.under("spin").total() >= bounds.fewest_samples(seconds=0.25)
    assert info["samples"] + info["lost"] == bounds.samples(seconds=0.4, hz=4000)
    assert rows["spin"]["selfWeight"] / 1e9 == bounds.seconds(0.4)

A bound treats samples as independent draws: binomial for a share, and Poisson for a count. A timer
spaces its samples more evenly than that, so a correct profiler misses a bound with a chance of at
most FALSE_FAILURE. To tighten a bound, take more samples: a share of a half is held to 8 points by
1,000 samples, and to 3 points by 7,000.

What is not sampling noise is added, never guessed:

- Time that a hypervisor has stolen since the test began, whether it reports that time or only a
  StallWatcher sees it. A program's clock and a timer disagree about that time, so all of it may be
  in the wrong place.
- `lost`: samples that the recording admits to have lost. They may all belong to one function.
- `other`: a share that the expected value does not model, such as a program's start-up.

A bound that too few samples would make too wide to fail raises TooFewSamples.
"""
import functools
import math
import os
import subprocess

FALSE_FAILURE = 1e-6
DEFAULT_HZ = 999
# Sampling noise may move a share by this much at most, and a count by this part of itself.
WIDEST_SHARE = 0.15
WIDEST_COUNT = 0.6


class TooFewSamples(AssertionError):
    pass


class Range:
    """Equals any number from low to high."""

    def __init__(self, low, high, reason):
        self.low, self.high, self.reason = low, high, reason

    def __eq__(self, value):
        return self.low <= value <= self.high

    def __repr__(self):
        return f"{self.low:.6g} to {self.high:.6g} ({self.reason})"


def _steal_ticks():
    with open("/proc/stat") as file:
        return int(file.readline().split()[8])


class StallWatcher:
    """Runs tests/programs/stalls.c."""

    def __init__(self, program):
        self.process = subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        text=True)

    def seconds(self):
        print(file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())

    def stop(self):
        self.process.kill()
        self.process.communicate()


_watcher = _first_steal_ticks = _first_stall_seconds = None


def begin_test(watcher):
    global _watcher, _first_steal_ticks, _first_stall_seconds
    _watcher, _first_steal_ticks, _first_stall_seconds = watcher, _steal_ticks(), watcher.seconds()


def end_test():
    global _watcher
    _watcher = None


def stolen_seconds():
    """On all CPUs, since begin_test(). The kernel rounds down to a tick, so one is added."""
    if _watcher is None:
        return 0
    ticks = _steal_ticks()
    reported = (ticks - _first_steal_ticks + 1) / os.sysconf("SC_CLK_TCK") if ticks else 0
    return max(reported, _watcher.seconds() - _first_stall_seconds)


def _central_range(log_chance, outcomes):
    """The first and last outcome that remain once each tail has lost FALSE_FAILURE / 2."""
    def first_kept(order):
        tail = 0
        for outcome in order:
            tail += math.exp(log_chance(outcome))
            if tail > FALSE_FAILURE / 2:
                return outcome
        raise ValueError("the outcomes leave out the likely ones")
    return first_kept(outcomes), first_kept(reversed(outcomes))


def _near(mean):
    """Outcomes beyond these have no chance worth adding."""
    reach = 10 * math.sqrt(mean) + 30
    return max(0, int(mean - reach)), int(mean + reach)


@functools.lru_cache(maxsize=None)
def binomial_range(trials, chance):
    """The fewest and the most successes that are to be expected."""
    if chance <= 0 or chance >= 1:
        return (trials, trials) if chance >= 1 else (0, 0)

    def log_chance(k):
        return (math.lgamma(trials + 1) - math.lgamma(k + 1) - math.lgamma(trials - k + 1) +
                k * math.log(chance) + (trials - k) * math.log1p(-chance))
    first, last = _near(trials * chance)
    return _central_range(log_chance, range(first, min(last, trials) + 1))


@functools.lru_cache(maxsize=None)
def poisson_range(mean):
    """The fewest and the most events that are to be expected."""
    if mean <= 0:
        return 0, 0
    first, last = _near(mean)
    return _central_range(lambda k: k * math.log(mean) - mean - math.lgamma(k + 1),
                          range(first, last + 1))


def share(expected, samples, seconds=None, lost=0, other=0.0):
    """The share of SAMPLES that a part with the true share EXPECTED may have.

    SECONDS is the time that all the samples stand for. Leave it out only if they are not of time.
    """
    if samples < 1:
        raise TooFewSamples("there are no samples")
    low = binomial_range(samples, max(expected - other, 0))[0] / samples
    high = binomial_range(samples, min(expected + other, 1))[1] / samples
    noise = max(expected - other - low, high - expected - other, 1 / samples)
    if noise > WIDEST_SHARE:
        raise TooFewSamples(f"{samples} samples hold a share of {expected:.3f} only to {noise:.3f}")
    if lost > samples:
        raise TooFewSamples(f"{lost} samples were lost, and only {samples} kept")

    stolen = stolen_seconds() if seconds else 0
    slack = lost / (samples + lost) + (stolen / seconds if seconds else 0)
    return Range(low - slack, high + slack,
                 f"{expected:.4f} of {samples} samples, {lost} lost, {stolen:.2f} s stolen")


def samples(seconds, hz=DEFAULT_HZ, lost=0):
    """The number of samples that so many seconds of CPU time may have."""
    mean = seconds * hz
    low, high = poisson_range(mean)
    if low <= 0 or mean - low > WIDEST_COUNT * mean:
        raise TooFewSamples(f"{seconds} s at {hz} Hz may have as few as {low} samples")
    if lost > mean / 2:
        raise TooFewSamples(f"{lost} of about {mean:.0f} samples were lost")

    stolen = stolen_seconds()
    return Range(max(low - lost - stolen * hz, 1), high + stolen * hz,
                 f"{seconds:.4g} s at {hz} Hz, {lost} lost, {stolen:.2f} s stolen")


def fewest_samples(seconds, hz=DEFAULT_HZ, lost=0):
    return samples(seconds, hz, lost).low


def seconds(expected, hz=DEFAULT_HZ, lost=0):
    """The time that the samples of EXPECTED seconds of CPU time may stand for."""
    count = samples(expected, hz, lost)
    return Range(count.low / hz, count.high / hz, count.reason)


def most_samples(seconds, hz=DEFAULT_HZ):
    """For a part that takes at most so many seconds, and may have no sample at all."""
    return poisson_range(seconds * hz)[1] + stolen_seconds() * hz


class Recording:
    """The bounds above, with the rate and the admitted losses from `profctl show --json`.

    Samples that were thinned out count as lost. test_accuracy.py checks that both figures are true.
    """

    def __init__(self, info):
        self.info = info
        self.hz = info["frequency"] or 1e9 / info["period"]
        self.lost = info["lost"] + info["thinnedSamples"]
        self.on_cpu = info["samples"] - info["offCpuSamples"]

    def share(self, expected, other=0.0):
        return share(expected, self.on_cpu, self.on_cpu / self.hz, self.lost, other)

    def fewest_samples(self, seconds):
        return fewest_samples(seconds, self.hz, self.lost)

    def seconds(self, expected):
        return seconds(expected, self.hz, self.lost)

    def wall_seconds(self, expected, longest_wait):
        """Waits are timed, so the noise is that of the samples on a CPU. A lost sample may have
        been a wait of LONGEST_WAIT seconds."""
        on_cpu = samples(self.on_cpu / self.hz, self.hz)
        error = (on_cpu.high - self.on_cpu) / self.hz
        missing = self.lost * max(longest_wait, 1 / self.hz)
        return Range(expected - error - missing, expected + error,
                     f"{expected:.4g} s of wall time, {self.lost} lost; on a CPU: {on_cpu.reason}")
