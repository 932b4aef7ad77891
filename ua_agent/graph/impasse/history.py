"""The log as Main's actions, newest first."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ua_agent.events import Call, Changed, Log, Replied, Result, last, opening

RECENT = 400
"""Events that each step looks back over, so that its cost does not grow with the run."""


@dataclass(frozen=True)
class Action:
    call: Call
    result: Result
    changed: bool = False
    """Whether the workspace was different afterwards."""
    overtaken: bool = False
    """Whether it changed once the call was well over, as by a background job."""

    @property
    def command(self) -> str:
        return str(self.call.arguments.get("command", "")) if self.call.name == "bash" else ""

    @property
    def output(self) -> str:
        """Without the line that gives a command's exit code."""
        return re.sub(r"\A\[exit \d+\]\n?", "", self.result.text)

    @property
    def failed(self) -> bool:
        return self.result.state != "ok" or bool(self.result.exit_code)

    @property
    def label(self) -> str:
        return f"`{shorten(self.command or f'{self.call.name} {self.path}')}`"

    @property
    def path(self) -> str:
        return str(self.call.arguments.get("path", ""))


def actions(log: Log) -> Iterator[Action]:
    """Skipped calls are left out."""
    results: list[tuple[Result, tuple[bool, bool]]] = []
    changed = overtaken = False
    for event in reversed(log):
        if type(event) is Changed:
            changed = True
        elif type(event) is Result and event.state != "skipped":
            results.append((event, (changed, overtaken)))
            changed = overtaken = False
        elif type(event) is Replied:
            calls = {call.id: call for call in event.calls}
            yield from (Action(calls[r.call_id], r, *after) for r, after in results if r.call_id in calls)
            results, overtaken = [], changed


def patched(log: Log) -> bool:
    return bool((change := last(log, Changed)) and change.tree != opening(log).tree)


def step_numbers(log: Log) -> dict[str, int]:
    replies = (event for event in log if type(event) is Replied)
    return {call.id: step for step, reply in enumerate(replies, 1) for call in reply.calls}


def shorten(text: str, width: int = 200) -> str:
    """One line. The middle goes, since an error's cause is at its end."""
    line = " ".join(text.split())
    return line if len(line) <= width else f"{line[: width // 2]}…{line[-width // 2 :]}"
