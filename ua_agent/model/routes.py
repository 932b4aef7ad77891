"""Works out from a model's name how to reach it and what it can do."""

import os
from dataclasses import dataclass, field
from typing import Any, Literal

from ua_agent.errors import ModelError
from ua_agent.settings import Endpoint

LOCAL_WINDOW = 32_768
"""The most that a model on the user's own hardware is given unasked, since its memory grows with it."""
_OTHER_LOGINS = ("azure", "bedrock", "vertex_ai", "sagemaker")


@dataclass(frozen=True)
class Route:
    provider: str
    name: str
    window: int | None = None
    """None when nobody says."""
    tool_mode: Literal["native", "schema", "text"] = "native"
    price: Literal["listed", "free", "unknown"] = "unknown"
    options: dict[str, Any] = field(default_factory=dict, repr=False)
    """Further arguments for litellm."""

    @property
    def model(self) -> str:
        return f"{self.provider}/{self.name}"


async def find_route(litellm: Any, endpoint: Endpoint) -> Route:
    if endpoint.api_base and not endpoint.api_base.lower().startswith(("http://", "https://")):
        raise ModelError("request", "--api-base must begin with http:// or https://.")
    provider, name = split_name(litellm, endpoint.model)
    if provider == "local":
        from ua_agent.model.local import embedded_route

        return await embedded_route(name, endpoint.window)
    if provider == "ollama_chat":
        # litellm would ask about a model that it does not list at Ollama's default address, and send the key there.
        litellm.register_model({f"{provider}/{name}": {"litellm_provider": provider, "mode": "chat"}})
        return await _ollama_route(name, endpoint)
    if not (provider or endpoint.api_base):
        raise ModelError("model", f"Unknown model '{endpoint.model}': name it as PROVIDER/MODEL, or pass --api-base.")
    provider = provider or "openai"
    listed = _listing(litellm, provider, name.removeprefix("responses/"))
    return Route(
        provider,
        name,
        window=endpoint.window or listed.get("max_input_tokens"),
        tool_mode="text" if listed.get("supports_function_calling") is False else "native",
        price="listed" if listed.get("input_cost_per_token") or listed.get("tiered_pricing") else "unknown",
        options=_access(litellm, provider, name, endpoint.api_base),
    )


def split_name(litellm: Any, model: str) -> tuple[str | None, str]:
    """The provider, if the name tells it, and what that provider calls the model."""
    prefix, _, rest = model.partition("/")
    if prefix in ("local", "replay", "ollama", "ollama_chat"):
        return "ollama_chat" if prefix == "ollama" else prefix, rest
    try:
        name, provider, *_ = litellm.get_llm_provider(model)
    except litellm.BadRequestError:
        return None, model
    return provider, name


def _listing(litellm: Any, provider: str, name: str) -> dict[str, Any]:
    try:
        return dict(litellm.get_model_info(name, provider))
    except Exception:  # It raises a bare Exception for a model that is not in its table.
        return {}


def _access(litellm: Any, provider: str, name: str, api_base: str | None) -> dict[str, Any]:
    missing = [key for key in litellm.validate_environment(f"{provider}/{name}")["missing_keys"] if "API_KEY" in key]
    if not missing or provider.startswith(_OTHER_LOGINS):
        return {"api_base": api_base}
    if not api_base:
        raise ModelError("key", f"{provider}/{name} needs a key: set {' or '.join(missing)}.")
    return {"api_base": api_base, "api_key": "none"}  # Clients insist on a key, even for a server that has none.


async def _ollama_route(name: str, endpoint: Endpoint) -> Route:
    import httpx

    base = endpoint.api_base or os.environ.get("OLLAMA_API_BASE") or "http://localhost:11434"
    base = base.rstrip("/").removesuffix("/v1")
    key = os.environ.get("OLLAMA_API_KEY")
    try:
        async with httpx.AsyncClient(headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=30) as client:
            response = await client.post(f"{base}/api/show", json={"model": name})
        if response.status_code == 404:
            raise ModelError("model", f"Ollama has no model '{name}': run 'ollama pull {name}'.")
        card = response.raise_for_status().json()
    except (httpx.HTTPError, httpx.InvalidURL, ValueError):
        raise ModelError("outage", "Ollama does not answer: run 'ollama serve', or check --api-base.") from None
    trained = [size for key, size in card.get("model_info", {}).items() if key.endswith(".context_length")]
    window = endpoint.window or min([*trained, LOCAL_WINDOW])
    return Route(
        "ollama_chat",
        name,
        window,
        tool_mode="native" if "tools" in card.get("capabilities", ()) else "schema",
        price="unknown" if key or name.endswith("cloud") else "free",
        options={"api_base": base, "num_ctx": window},  # Its default is small, and it cuts longer prompts silently.
    )
