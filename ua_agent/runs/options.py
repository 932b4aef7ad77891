"""The settings of a stored run, which may be continued from anywhere and with other options."""

from pathlib import Path
from typing import Any

from ua_agent.files import read_text
from ua_agent.model.library import wait_for_litellm
from ua_agent.model.routes import split_name
from ua_agent.settings import OTHER_ROLES, Settings, check_settings, load_settings


def read_spec(settings: Settings) -> str:
    return read_text(settings.spec) if settings.spec else ""


def changed(settings: Settings, options: dict[str, Any]) -> Settings:
    given = {key: value for key, value in options.items() if value is not None}
    if given.get("model", settings.model) != settings.model:
        given = {"window": None, "effort": None, "tool_mode": "auto"} | given  # These describe the old model.
    given = _addresses(settings, given) | given
    servers = settings.mcp_servers or load_settings({}).mcp_servers
    return anchored(check_settings(settings.model_dump() | {"mcp_servers": servers} | given))


def _addresses(settings: Settings, given: dict[str, Any]) -> dict[str, str | None]:
    """Each address stays with its provider, so that no key goes to another's."""
    if settings.model is None:
        return {}
    main = given.get("model", settings.model)
    main_moves = _other_provider(settings.model, main)
    addresses: dict[str, str | None] = {"api_base": None} if main_moves else {}
    for role, prefix in OTHER_ROLES.items():
        old = settings.endpoint(role)
        if _other_provider(old.model, given.get(f"{prefix}_model") or getattr(settings, f"{prefix}_model") or main):
            addresses[f"{prefix}_api_base"] = None
        elif main_moves:
            addresses[f"{prefix}_api_base"] = old.api_base or ""
    return addresses


def _other_provider(old: str, new: str) -> bool:
    if old == new:
        return False
    before, after = (split_name(wait_for_litellm(), model)[0] or "openai" for model in (old, new))
    return before != after


def anchored(settings: Settings) -> Settings:
    """Make paths absolute, since a run may be continued from any folder."""
    update: dict[str, Any] = {}
    for name, value in settings:
        if isinstance(value, Path):
            update[name] = value.resolve()
        elif name in ("graph", "profile") and value and value.endswith(".toml"):
            update[name] = str(Path(value).resolve())
        elif name.endswith("model") and value:
            scheme, _, path = value.partition("/")
            if scheme == "replay" or (scheme == "local" and path.endswith(".gguf")):
                update[name] = f"{scheme}/{Path(path).expanduser().resolve()}"
    return settings.model_copy(update=update)
