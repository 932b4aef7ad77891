"""The points of the page's scatter plots."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from ua_agent.evaluation.report.metrics import Metrics
from ua_agent.evaluation.report.published import Published
from ua_agent.evaluation.report.summary import SuiteSummary

_XY = tuple[float | None, float | None]


@dataclass
class Point:
    x: float
    y: float
    label: str
    arm: int | None
    """None for a published figure."""


def precision_points(suite: SuiteSummary) -> list[Point]:
    return _points(suite, lambda m: (m.ask.recall, m.ask.precision), lambda p: (p.recall, p.precision))


def cost_points(suite: SuiteSummary) -> list[Point]:
    return _points(suite, lambda m: (m.cost.per_trial_usd, m.resolved.value), lambda p: (p.cost_usd, p.resolved))


def token_points(suite: SuiteSummary) -> list[Point]:
    return _points(suite, lambda m: (m.cost.tokens_per_trial, m.resolved.value), lambda p: (None, p.resolved))


def _points(suite: SuiteSummary, ours: Callable[[Metrics], _XY], theirs: Callable[[Published], _XY]) -> list[Point]:
    """An arm or a paper that lacks either figure is left out."""
    arms = [(ours(arm.metrics), arm.label, number) for number, arm in enumerate(suite.arms, 1)]
    papers = [(theirs(paper), f"{paper.source}: {paper.label}", None) for paper in suite.published]
    return [Point(x, y, label, arm) for (x, y), label, arm in arms + papers if x is not None and y is not None]


def grid_step(points: list[Point]) -> float:
    """The least round number of which four reach past every point."""
    least = max(point.x for point in points) / 4 or 0.25
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 2.5, 5, 10) if factor * power >= least)
