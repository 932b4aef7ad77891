"""Plays trials on a Ray cluster whose nodes share the eval folder and the tasks."""

import asyncio
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ua_agent.errors import UsageError, missing_extra
from ua_agent.evaluation.plan import Job
from ua_agent.evaluation.results import MANIFEST, Trial, load_trial, save_trial
from ua_agent.evaluation.trial import Attempt, Player
from ua_agent.events import Usage
from ua_agent.model import close_models


@contextmanager
def ray_player() -> Iterator[Player]:
    """Joins the cluster at `RAY_ADDRESS`, or else the one that `ray start` began on this machine."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise missing_extra("ray") from None
    try:
        ray.init(os.environ.get("RAY_ADDRESS") or "auto", log_to_driver=False, logging_level=logging.ERROR)
    except ConnectionError:
        raise UsageError("No Ray cluster answers: run `ray start --head`, or set RAY_ADDRESS.") from None
    # Ray runs a task again when its node dies. The trial then goes on from its log.
    remote = ray.remote(max_retries=3, scheduling_strategy="SPREAD")(_play_there)

    async def play(job: Job, on_spend: Callable[[Usage], None]) -> Trial:
        pending = remote.remote(job)
        try:
            result: Trial | UsageError = await pending
        except asyncio.CancelledError:
            ray.cancel(pending)
            raise
        except ray.exceptions.RayError as error:
            cause = f"Ray lost the trial: {str(error).strip().splitlines()[-1]}"
            return save_trial(job.out, job.trial.model_copy(update={"error": cause}))
        if isinstance(result, UsageError):
            raise result
        return result

    try:
        yield play
    finally:
        ray.shutdown()


def _play_there(job: Job) -> Trial | UsageError:
    async def play() -> Trial:
        try:
            return await Attempt(job).play()
        finally:
            await close_models()

    if not (job.out / MANIFEST).is_file():
        return UsageError(f"A Ray node cannot see {job.out}: put --out on storage that all nodes share.")
    stored = job.out / "trials" / job.trial.id / "trial.json"
    if stored.is_file() and not (trial := load_trial(stored)).error:
        return trial  # Its node died between storing it and saying so.
    try:
        return asyncio.run(play())
    except UsageError as error:
        return error
