"""A server from MCP's Python SDK. It talks on stdio; given a port or 0, over HTTP on a loopback port that it prints."""

import os
import socket
import sys

import anyio
import uvicorn
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("test", log_level="CRITICAL")


@server.tool(name="math.divide")
def divide(a: int, b: int) -> float:
    """Divides a by b."""
    if b == 0:
        raise ToolError("b is zero")
    return a / b


@server.tool()
def draw() -> Image:
    """Draws a picture."""
    return Image(data=b"\x01\x02", format="png")


@server.tool()
def pid() -> int:
    """Gives the server's process id."""
    return os.getpid()


@server.tool()
async def stall() -> None:
    """Never returns."""
    await anyio.sleep_forever()


@server.tool()
def crash() -> None:
    """Ends the server in mid-call."""
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
        print(listener.getsockname()[1], flush=True)
        uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
    else:
        server.run()
