"""Lets a test steer a client of either Python SDK: one JSON request a line in, one answer a line out."""

import asyncio
import json
import sys
from typing import Any, Protocol

from pydantic import BaseModel


class Session(Protocol):
    async def list_tools(self) -> BaseModel: ...

    async def call_tool(self, name: str, arguments: dict[str, Any], /) -> BaseModel: ...


class Driver:
    def __init__(self) -> None:
        self.target: dict[str, Any] = json.loads(sys.argv[1])
        self.is_modern = sys.argv[2] == "modern"
        self.changes = 0

    async def hear(self, message: object) -> None:
        if getattr(getattr(message, "root", message), "method", None) == "notifications/tools/list_changed":
            self.changes += 1

    async def drive(self, session: Session) -> None:
        while line := await asyncio.to_thread(sys.stdin.readline):
            verb, *rest = json.loads(line)
            if verb == "changes":
                print(self.changes, flush=True)
            else:
                answer = await (session.list_tools() if verb == "list" else session.call_tool(*rest))
                print(answer.model_dump_json(by_alias=True, exclude_none=True), flush=True)
