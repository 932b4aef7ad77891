"""Renders the one self-contained page."""

import base64
import hashlib
from pathlib import Path

import jinja2

from ua_agent.evaluation.report import charts, tables
from ua_agent.evaluation.report.cells import UNDEFINED, dollars
from ua_agent.evaluation.report.metrics import agent_usage, asked, grade
from ua_agent.evaluation.report.summary import Summary
from ua_agent.evaluation.report.timeline import packed
from ua_agent.evaluation.results import Trial

_FILES = Path(__file__).parent / "template"
_OUTPUT_BUDGET = 40_000_000
"""Characters of commands and output in the whole page, before compression."""


def render_page(summary: Summary) -> str:
    runs = [(suite, arm, trial) for suite in summary.suites for arm in suite.arms for trial in arm.trials]
    script = (_FILES / "report.js").read_text(encoding="utf-8")
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FILES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"charts": charts, "tables": tables}
    return templates.get_template("report.html").render(
        summary=summary,
        runs=[{"suite": suite.name, "arm": arm.label} | _listing(trial) for suite, arm, trial in runs],
        timelines=(packed(trial, _OUTPUT_BUDGET // len(runs)) for _, _, trial in runs),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _listing(trial: Trial) -> dict[str, object]:
    result = {True: "resolved", False: "unresolved", None: "no grade"}[grade(trial)]
    if trial.detection:
        result = "right" if asked(trial) == trial.detection.underspecified else "wrong"
    return {
        "id": trial.id,
        "task": f"{trial.task} {trial.fault}".strip(),
        "pass": trial.pass_number,
        "result": "error" if trial.error else result,
        "status": trial.outcome.status if trial.outcome else UNDEFINED,
        "steps": trial.outcome.steps if trial.outcome else UNDEFINED,
        "questions": len(trial.questions),
        "cost": dollars(agent_usage([trial]).cost_usd).text,
    }
