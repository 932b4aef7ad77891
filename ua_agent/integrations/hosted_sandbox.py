"""A sandbox in an environment that another harness provides."""

from typing import Generic, Self, TypeVar

from ua_agent.errors import UsageError
from ua_agent.sandbox import OneShotSandbox

E = TypeVar("E")


class HostedSandbox(OneShotSandbox, Generic[E]):
    def __init__(self, environment: E, top: str) -> None:
        super().__init__(top)
        self._environment = environment

    @classmethod
    async def over(cls, environment: E) -> Self:
        """The repository is the folder where the environment's commands start."""
        top = (await cls(environment, "/").exec("pwd", b"")).strip()
        if top == "/":
            raise UsageError("The sandbox starts in /, which is no repository: give it a working folder (WORKDIR).")
        return cls(environment, top)
