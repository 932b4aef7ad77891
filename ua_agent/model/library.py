"""Loads litellm once, in the background, set up to be quiet and to contact nothing but the endpoint."""

import asyncio
import inspect
import logging
import os
import threading
import uuid
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any

from ua_agent.imports import import_large

_VARIABLES = {
    "LITELLM_MODE": "PRODUCTION",  # Otherwise it loads a .env file, which could redirect a key.
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "MAX_BASE64_LENGTH_FOR_LOGGING": "0",  # Otherwise it copies each request for loggers that we do not have.
}
_loaded: Future[Any] = Future()
_started = threading.Lock()
_borrowers: list[object] = []


def warm_up(model: str | None = None) -> None:
    """Start importing litellm, so that other preparations overlap with it. Playing a recording does not need it."""
    if not (model or "").startswith("replay/") and _started.acquire(blocking=False):
        os.environ.update(_VARIABLES)
        _loaded.set_running_or_notify_cancel()  # So that a cancelled waiter does not cancel it for all.
        threading.Thread(target=_load, name="import-litellm", daemon=True).start()


def wait_for_litellm() -> Any:
    warm_up()
    return _loaded.result()


@asynccontextmanager
async def borrow_litellm() -> AsyncIterator[Any]:
    """The module. Its connections stay open while anyone holds it."""
    warm_up()
    _borrowers.append(None)
    try:
        yield _loaded.result() if _loaded.done() else await asyncio.wrap_future(_loaded)
    finally:
        _borrowers.pop()


async def send(litellm: Any, **arguments: Any) -> Any:
    """`acompletion`, less its wrapper for callbacks, caches, retries and prices, which is a quarter of its time."""
    if arguments["model"].startswith("github_copilot/"):  # The one provider whose login is in that wrapper.
        return await litellm.acompletion(**arguments)
    notes, arguments = litellm.utils.function_setup(
        "acompletion", litellm.utils.Rules(), datetime.now(), litellm_call_id=str(uuid.uuid4()), **arguments
    )
    return await inspect.unwrap(litellm.acompletion)(**arguments, litellm_logging_obj=notes)


async def close_models() -> None:
    """Close idle connections. Every model can still be used afterwards."""
    if _loaded.done() and not _loaded.exception() and not _borrowers:
        litellm = _loaded.result()
        await litellm.close_litellm_async_clients()
        litellm.in_memory_llm_clients_cache.flush_cache()


def _load() -> None:
    try:
        logging.getLogger("LiteLLM").disabled = True  # Its handler writes to standard output.
        litellm = import_large("litellm")
        litellm.suppress_debug_info = True
        litellm.disable_hf_tokenizer_download = True
        litellm.disable_token_counter = True
        litellm.modify_params = True  # Lets Claude take over a turn that began without its thinking blocks.
        _loaded.set_result(litellm)
    except Exception as error:
        _loaded.set_exception(error)
