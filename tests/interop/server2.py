"""A server of the Python SDK, version 2, on HTTPS. It writes its own authority's certificate into a folder."""

import json
import socket
import sys
from pathlib import Path
from typing import Annotated

import trustme
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from pydantic import Field

server = MCPServer("secure")


@server.tool()
def revision(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})], context: Context) -> str:
    """Says which revision the call came in."""
    return f"{context.protocol_version} in {region}"


folder, authority = Path(sys.argv[1]), trustme.CA()
authority.cert_pem.write_to_path(folder / "authority.pem")
authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
listener = socket.create_server(("127.0.0.1", 0))
print(json.dumps({"url": f"https://127.0.0.1:{listener.getsockname()[1]}/mcp"}), flush=True)
config = uvicorn.Config(server.streamable_http_app(), ssl_certfile=folder / "server.pem", timeout_graceful_shutdown=1)
uvicorn.Server(config).run([listener])
