"""Sets a task's untouched repository up in a sandbox: once for the agent, and afresh for the grader."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from ua_agent.evaluation.container import make_container
from ua_agent.evaluation.plan import Job
from ua_agent.evaluation.repository import build_repository
from ua_agent.evaluation.tasks import Files, Image
from ua_agent.files import remove_tree
from ua_agent.protocols import Layout, Sandbox, Workspace
from ua_agent.sandbox import make_sandbox
from ua_agent.workspace import InPlace, PrivateCopy


@dataclass(frozen=True)
class Workbench:
    sandbox: Sandbox
    workspace: Workspace
    portable: bool = True
    """Whether a patch can carry the work to a fresh copy."""


@asynccontextmanager
async def workbench(
    job: Job, place: Files | Image, *, for_agent: bool, work_so_far: Callable[[], bytes] = lambda: b""
) -> AsyncIterator[Workbench]:
    """The agent's work outlasts a kill: its copy is kept, and a new container is given `work_so_far`."""
    if isinstance(place, Image):
        container = await make_container(job, place, for_agent=for_agent, work_so_far=work_so_far)
        async with _started(container):
            yield Workbench(container, await InPlace.create(container), container.is_checkout)
        return
    folder = job.work / ("agent" if for_agent else "reference")
    if not (for_agent and (folder / "ready").exists()):
        await PrivateCopy.create(await _fresh_repository(place, folder), folder / "workspace", job.hidden)
        (folder / "ready").touch()
    copy = PrivateCopy.open(folder / "workspace")
    async with _started(await _sandbox_over(job, copy.layout)) as sandbox:
        yield Workbench(sandbox, copy)


@asynccontextmanager
async def grading_sandbox(job: Job, place: Files | Image) -> AsyncIterator[Sandbox]:
    if isinstance(place, Image):
        sandbox: Sandbox = await make_container(job, place, for_agent=False)
    else:
        repo = await _fresh_repository(place, job.work / "grader")
        scratch = repo.with_name("scratch")
        scratch.mkdir()
        sandbox = await _sandbox_over(job, Layout(copy=repo, origin=repo, scratch=scratch, hidden=job.hidden))
    async with _started(sandbox):
        yield sandbox


@asynccontextmanager
async def _started(sandbox: Sandbox) -> AsyncIterator[Sandbox]:
    try:
        await sandbox.start()
        yield sandbox
    finally:
        await sandbox.close()


async def _fresh_repository(files: Files, folder: Path) -> Path:
    await asyncio.to_thread(remove_tree, folder)
    await asyncio.to_thread(build_repository, files, folder / "repo")
    return folder / "repo"


async def _sandbox_over(job: Job, layout: Layout) -> Sandbox:
    return await asyncio.to_thread(make_sandbox, job.settings, layout, job.work.name)
