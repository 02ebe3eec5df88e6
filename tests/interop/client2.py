"""The client of the Python SDK, version 2, in either style."""

import asyncio
from contextlib import AsyncExitStack

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from driver import Driver


async def main() -> None:
    driver = Driver()
    http = httpx2.AsyncClient(headers=driver.target.get("headers"), timeout=60, trust_env=False)
    client = Client(
        streamable_http_client(driver.target["url"], http_client=http)
        if "url" in driver.target
        else StdioServerParameters(**driver.target),
        mode="auto" if driver.is_modern else "legacy",
        message_handler=driver.hear,
    )
    async with http, client, AsyncExitStack() as stack:
        if driver.is_modern:
            # This fails unless the two have agreed on the modern revision.
            await stack.enter_async_context(client.listen(tools_list_changed=True))
        await driver.drive(client)


asyncio.run(main())
