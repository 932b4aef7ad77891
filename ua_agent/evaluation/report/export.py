"""Writes the report's files."""

import csv
import io
import json
from collections.abc import Iterator
from pathlib import Path

from ua_agent.evaluation.atif import trajectory
from ua_agent.evaluation.report.metrics import Trials, ask_score
from ua_agent.evaluation.report.page import render_page
from ua_agent.evaluation.report.summary import Summary
from ua_agent.files import write_whole
from ua_agent.printable import printable


def write_report(summary: Summary, out: Path) -> dict[str, Path]:
    contents = {"html": render_page(summary), "json": summary.model_dump_json(indent=1), "csv": _csv(summary)}
    for suffix, text in contents.items():
        write_whole(out / f"report.{suffix}", text.encode())
    return {suffix: out / f"report.{suffix}" for suffix in contents}


def write_trajectories(trials: Trials) -> list[Path]:
    """Each goes beside its trial. A trial that ended in an infrastructure error earns no reward."""
    paths = []
    for trial in trials:
        if trial.folder and trial.outcome and (log := trial.events()):
            reward = None if trial.error else ask_score([trial]).f1
            paths.append(trial.folder / "trajectory.json")
            document = trajectory(log, trial.outcome, model=trial.model or None, reward=reward)
            write_whole(paths[-1], json.dumps(document).encode())
    return paths


def _csv(summary: Summary) -> str:
    rows = [
        {"version": summary.version, "suite": suite.name, "arm": arm.label}
        | arm.conditions.model_dump()
        | dict(_flat(arm.metrics.model_dump()))
        for suite in summary.suites
        for arm in suite.arms
    ]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_inert(name) for name in columns)
    writer.writerows([_inert(row.get(name)) for name in columns] for row in rows)
    return text.getvalue()


def _flat(value: object, *path: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flat(inner, *path, str(name))
    else:
        yield ".".join(path), json.dumps(value) if isinstance(value, list) else value


def _inert(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
