"""One figure as text."""

from dataclasses import dataclass

from ua_agent.evaluation.report.stats import Rate

UNDEFINED = "\N{EN DASH}"


@dataclass
class Cell:
    text: str = UNDEFINED
    detail: str = ""
    rate: Rate | None = None
    """Drawn as a bar."""


Cells = dict[str, Cell]


def number(value: float | None, form: str = "{:.1f}") -> Cell:
    return Cell() if value is None else Cell(form.format(value))


def percent(value: float | None) -> Cell:
    return number(value, "{:.1%}")


def dollars(value: float | None) -> Cell:
    return number(value, "${:.4f}" if value and value < 0.1 else "${:,.2f}")


def probability(p: float | None) -> Cell:
    return Cell("<0.001") if p is not None and p < 0.001 else number(p, "{:.3f}")


def counted(rate: Rate) -> Cell:
    return Cell(f"{rate.value:.1%}", f"{rate.count}/{rate.of}") if rate.of else Cell()


def bounded(rate: Rate, bar: bool = False) -> Cell:
    if rate.low is None or rate.high is None:
        return Cell()
    return Cell(f"{rate.value:.1%}", f"{100 * rate.low:.0f}-{100 * rate.high:.0f}", rate if bar else None)
