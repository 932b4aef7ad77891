"""A run's log in SQLite. Each batch of events is one transaction, stored before the graph moves on."""

import errno
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from ua_agent.errors import UsageError
from ua_agent.events import Event, Result
from ua_agent.secrets import redactor

_FILE = "events.sqlite"
_RESERVE = 256 * 1024
_LOGGED = {"role", "usage", "status", "state", "exit_code", "call_id", "topic", "trigger", "clarify", "ruling", "cause"}


@cache
def _adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def read_events(folder: Path) -> list[Event]:
    if not (folder / _FILE).exists():
        return []
    try:
        with closing(sqlite3.connect(folder / _FILE)) as database:
            if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'events'").fetchone():
                return []  # Killed while it was being made.
            return [_adapter().validate_json(row) for (row,) in database.execute("SELECT event FROM events ORDER BY n")]
    except (sqlite3.Error, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise UsageError(f"Run {folder.name} is damaged: its {_FILE} cannot be read ({cause}).") from None


class Journal:
    def __init__(self, folder: Path) -> None:
        import structlog

        self.log = read_events(folder)
        self._stored = len(self.log)
        self._redact = redactor()
        # Given up when the disk fills, so that the hand-off itself can still be stored.
        self._reserve = folder / "reserve"
        self._reserve.write_bytes(bytes(_RESERVE))
        self._database = sqlite3.connect(folder / _FILE)
        self._database.executescript(
            "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 64;"
            "CREATE TABLE IF NOT EXISTS events (n INTEGER PRIMARY KEY, event TEXT NOT NULL)"
        )
        self._text = (folder / "log.jsonl").open("a", encoding="utf-8")
        self.logger = structlog.wrap_logger(
            structlog.WriteLogger(self._text),
            wrapper_class=structlog.BoundLogger,
            processors=[
                structlog.processors.TimeStamper(fmt="iso"),
                structlog.processors.format_exc_info,
                structlog.processors.JSONRenderer(),
                lambda _logger, _method, line: self._redact(str(line)),
            ],
        ).bind()

    def append(self, events: Sequence[Event]) -> None:
        """Events that could not be stored stay in `log`, and go in with the next batch."""
        self.log += events
        rows = [(self._redact(event.model_dump_json()),) for event in self.log[self._stored :]]
        # A result that a power cut takes makes its call `interrupted`, which is safe, so it does not wait for the disk.
        waits = not all(type(event) is Result for event in events)
        try:
            self._database.execute(f"PRAGMA synchronous = {'FULL' if waits else 'NORMAL'}")
            with self._database:
                self._database.executemany("INSERT INTO events (event) VALUES (?)", rows)
        except sqlite3.OperationalError as error:
            full = error.sqlite_errorcode == sqlite3.SQLITE_FULL
            raise OSError(errno.ENOSPC if full else errno.EIO, str(error), str(self._reserve.parent)) from error
        self._stored = len(self.log)
        with suppress(OSError):
            for event in events:
                self.logger.info(event.kind, **event.model_dump(include=_LOGGED))

    def release_reserve(self) -> None:
        self._reserve.unlink(missing_ok=True)

    def close(self) -> None:
        self.release_reserve()
        self._database.close()
        with suppress(OSError):
            self._text.close()
