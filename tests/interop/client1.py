"""The client of the Python SDK, version 1."""

import asyncio

import httpx
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from driver import Driver


async def main() -> None:
    driver = Driver()
    http = httpx.AsyncClient(headers=driver.target.get("headers"), timeout=60, trust_env=False)
    transport = (
        streamable_http_client(driver.target["url"], http_client=http)
        if "url" in driver.target
        else stdio_client(StdioServerParameters(**driver.target))
    )
    async with (
        http,
        transport as streams,
        ClientSession(streams[0], streams[1], message_handler=driver.hear) as session,
    ):
        await session.initialize()
        await driver.drive(session)


asyncio.run(main())
