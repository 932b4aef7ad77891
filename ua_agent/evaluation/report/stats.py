"""Rates, intervals and tests. A figure with nothing under it is None."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import NormalDist, fmean
from typing import TypeVar

from ua_agent.events import Frozen

ALPHA = 0.05
_Z = NormalDist().inv_cdf(1 - ALPHA / 2)
K = TypeVar("K")
T = TypeVar("T")


class Rate(Frozen):
    value: float | None = None
    count: int = 0
    of: int = 0
    low: float | None = None
    high: float | None = None


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def rate(flags: Iterable[bool | None], independent: int | None = None) -> Rate:
    """The share of the known flags that are true, with Wilson's interval for `independent` observations."""
    known = [flag for flag in flags if flag is not None]
    if not known:
        return Rate()
    value, size = fmean(known), independent or len(known)
    pull = _Z**2 / size
    centre = (value + pull / 2) / (1 + pull)
    reach = _Z * (value * (1 - value) / size + pull / (4 * size)) ** 0.5 / (1 + pull)
    low, high = max(centre - reach, 0), min(centre + reach, 1)
    return Rate(value=value, count=sum(known), of=len(known), low=low, high=high)


def ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return ratio(sum(known), len(known))


def shares(counts: Counter[str], names: Sequence[str]) -> dict[str, float | None]:
    return {name: ratio(counts[name], counts.total()) for name in names}


def paired_p(differences: Sequence[float]) -> float | None:
    """Two-sided, by flipping the sign of each task's difference. None with no pairs, or without scipy."""
    try:
        import numpy
        from scipy.stats import permutation_test  # type: ignore[import-untyped]
    except ImportError:
        return None
    unequal = [difference for difference in differences if difference]  # A flipped zero changes nothing.
    if len(unequal) < 2:
        return 1.0 if differences else None
    return float(permutation_test((unequal,), numpy.mean, permutation_type="samples", batch=1000, rng=0).pvalue)


def holm(values: Sequence[float | None]) -> list[float | None]:
    """Adjusts p-values for being many."""
    ranked = sorted(value for value in values if value is not None)
    adjusted: dict[float | None, float] = {}
    floor = 0.0
    for rank, value in enumerate(ranked):
        adjusted[value] = floor = min(1.0, max(floor, value * (len(ranked) - rank)))
    return [adjusted.get(value) for value in values]
