"""Reaches a task's MCP servers from inside its container, given only a way to run one script there."""

import asyncio
import base64
import secrets
import shlex
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import anyio
import httpx2
from mcp import types
from mcp.shared.message import SessionMessage

from ua_agent.mcp_client import Transport, web
from ua_agent.settings import McpServer

Execute = Callable[[str, bytes], Awaitable[str]]
Send = Callable[[bytes], Awaitable[object]]

# The output goes to a file, since a FIFO would lose the last words of a program that has ended.
_START = """mkdir -m 700 "$box" && mkfifo "$box/in" && : >"$box/out" || exit
bash -c 'set -m; "${@:2}" <>"$1/in" >>"$1/out" & echo $! >"$1/job"; wait; : >"$1/done"' _ "$box" "$@" >/dev/null 2>&1 &
until [ -s "$box/job" ]; do sleep 0.01; done"""
_SEND = 'exec 5<>"$box/in" 6>"$box/in" 5>&- && cat >&6'
_RECEIVE = """until [ -e "$box/done" ] || [ ! -d "$box" ] || [ $(wc -c <"$box/out") -gt $1 ]; do sleep 0.05; done
tail -c +$(($1 + 1)) "$box/out" | head -c 1000000 | base64"""
# The folder is moved first, or the job's end could make `done` in it while it is being removed.
_STOP = """[ -e "$box/done" ] || bash -c 'kill -9 -- -$(cat "$1/job")' _ "$box"
mv "$box" "$box.over" && rm -rf "$box.over" """
# Harbor requires bash of every task, and bash can open a TCP connection by itself.
_DIAL = 'exec 3<>"/dev/tcp/$1/$2" || exit; cat <&0 >&3 & cat <&3; kill $!'


def relayed_transport(execute: Execute, server: McpServer) -> Transport:
    return _stdio(execute, [server.command, *server.args]) if server.command else _web(execute, server)


@asynccontextmanager
async def _program(execute: Execute, command: list[str]) -> AsyncIterator[tuple[Send, AsyncIterator[bytes]]]:
    """A program's input and output."""
    box = f"/tmp/ua-relay-{secrets.token_hex(8)}"

    async def run(script: str, stdin: bytes = b"", *arguments: str) -> str:
        return await execute(f"box={box}; set -- {shlex.join(arguments)}\n{script}", stdin)

    async def output() -> AsyncIterator[bytes]:
        seen = 0
        while data := base64.b64decode(await run(_RECEIVE, b"", str(seen))):
            seen += len(data)
            yield data

    try:
        await run(_START, b"", *command)
        yield partial(run, _SEND), output()
    finally:
        with anyio.CancelScope(shield=True), suppress(Exception):
            await run(_STOP)


@asynccontextmanager
async def _stdio(execute: Execute, command: list[str]) -> AsyncIterator[Any]:
    arriving, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, leaving = anyio.create_memory_object_stream[SessionMessage]()

    async def read(output: AsyncIterator[bytes]) -> None:
        rest = b""
        async with arriving:
            async for data in output:
                *lines, rest = (rest + data).split(b"\n")
                for line in lines:
                    with suppress(ValueError, anyio.BrokenResourceError):  # Servers print banners.
                        await arriving.send(SessionMessage(types.jsonrpc_message_adapter.validate_json(line)))

    async def write(send: Send) -> None:
        async with leaving:
            async for item in leaving:
                await send(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async with _program(execute, command) as (send, output), anyio.create_task_group() as pumps:
        pumps.start_soon(read, output)
        pumps.start_soon(write, send)
        yield incoming, outgoing
        pumps.cancel_scope.cancel()


@asynccontextmanager
async def _web(execute: Execute, server: McpServer) -> AsyncIterator[Any]:
    """Each connection to a private socket here becomes one from the container, so the SDK's transports work as is."""
    url = httpx2.URL(server.url or "")
    dial = ["bash", "-c", _DIAL, "_", url.host, str(url.port or (443 if url.scheme == "https" else 80))]
    relays: list[asyncio.Task[None]] = []

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def back(output: AsyncIterator[bytes]) -> None:
            async for data in output:
                writer.write(data)
            writer.close()

        with suppress(Exception):  # The HTTP client reports a connection that closed early.
            async with _program(execute, dial) as (send, output), anyio.create_task_group() as pumps:
                pumps.start_soon(back, output)
                while data := await reader.read(1 << 20):
                    await send(data)
                pumps.cancel_scope.cancel()
        writer.close()

    with tempfile.TemporaryDirectory(prefix="ua-relay-") as folder:
        path = f"{folder}/socket"
        # A kept connection could be reused before word of its closing has come through the relay.
        route = httpx2.AsyncHTTPTransport(uds=path, limits=httpx2.Limits(max_keepalive_connections=0))
        listener = await asyncio.start_unix_server(lambda *ends: relays.append(asyncio.create_task(relay(*ends))), path)
        try:
            async with web(server, route) as streams:
                yield streams
        finally:
            listener.close()
            await asyncio.gather(*relays)
