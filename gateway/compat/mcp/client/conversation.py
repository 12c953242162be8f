"""Conversations through the official MCP client, over both transports."""

import asyncio
import base64
import os
import random
import struct
import unittest
from typing import Any

from mcp import Client, MCPError, StdioServerParameters
from mcp.types import CallToolResult

URL, KEY = os.environ["SERVER_URL"], os.environ["KEY"]
SESSIONLESS = "2026-07-28"
# It leaves a mark once it has begun, and takes longer than any test may.
ENDLESS = "import time\nopen('begun', 'w').close()\ntime.sleep(86400)"


def over_http(key: str = KEY, path: str = "", mode: Any = "auto") -> Client:
    return Client(f"{URL}/mcp/key/{key}{path}", mode=mode)


def over_stdio(mode: Any) -> Client:
    env = {"RUNG_URL": URL, "RUNG_API_KEY": KEY}
    return Client(StdioServerParameters(command=os.environ["PROGRAM"], args=["mcp"], env=env), mode=mode)


def text(result: CallToolResult) -> str:
    return "\n".join(block.text for block in result.content if block.type == "text")


def pictures(result: CallToolResult) -> list[bytes]:
    return [base64.b64decode(block.data) for block in result.content if block.type == "image"]


class Conversations(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self) -> None:
        asyncio.get_running_loop().set_debug(False)

    async def ok(self, client: Client, tool: str, **arguments: Any) -> str:
        result = await client.call_tool(tool, arguments)
        self.assertFalse(result.is_error, text(result))
        return text(result)

    async def fails(self, client: Client, tool: str, **arguments: Any) -> str:
        result = await client.call_tool(tool, arguments)
        self.assertTrue(result.is_error, text(result))
        return text(result)

    async def keeps_state(self, client: Client) -> None:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        self.assertEqual(
            sorted(tools), ["list_files", "read_file", "reset_sandbox", "run_code", "run_command", "write_file"]
        )
        self.assertNotIn("sandbox", tools["run_code"].input_schema["properties"])
        for fact in ["pandas", "CPython 3.", "384 MiB of memory", "allowed.invalid"]:
            self.assertIn(fact, tools["run_code"].description or "")

        first = await asyncio.gather(*(self.ok(client, "write_file", path=f"in/{n}", content="é") for n in "abc"))
        self.assertEqual(sum("new sandbox" in said for said in first), 1)
        await self.ok(client, "run_code", code="x = 41")
        self.assertEqual(await self.ok(client, "run_code", code="print('é'); x + 1"), "é\n42")
        self.assertEqual(await self.ok(client, "run_command", command="cat in/*"), "ééé")

        call = asyncio.create_task(client.call_tool("run_code", {"code": ENDLESS, "timeout_seconds": 86400}))
        while "begun" not in await self.ok(client, "list_files"):
            await asyncio.sleep(0.05)
        call.cancel()
        # This waits for the cell ahead of it, which only the cancellation can have ended.
        after = await client.call_tool("run_code", {"code": "1 + 1"})
        self.assertEqual(text(after).splitlines()[0], "2")

    async def test_http(self) -> None:
        async with over_http() as client:
            await self.keeps_state(client)
            await self.files(client)
            await self.pictures(client)
            await self.mishaps(client)
            await self.ok(client, "reset_sandbox")
            self.assertIn("NameError", await self.fails(client, "run_code", code="x"))
            self.assertEqual(await self.ok(client, "list_files"), "The folder is empty.")

    async def test_stdio(self) -> None:
        async with over_stdio(SESSIONLESS) as client:
            await self.keeps_state(client)
            saved = "from PIL import Image\nImage.new('RGB', (3, 2)).save('dot.png')"
            [dot] = pictures(await client.call_tool("run_code", {"code": saved}))
            self.assertEqual(struct.unpack(">II", dot[16:24]), (3, 2))

    async def test_stdio_in_other_versions(self) -> None:
        for mode in "auto", "legacy":
            async with over_stdio(mode) as client:
                self.assertIn('missing properties: ["code"]', await self.fails(client, "run_code"))

    async def files(self, client: Client) -> None:
        content = "".join(random.Random(1).choices("a東\n", k=30_000))
        await self.ok(client, "write_file", path="/workspace/long.txt", content=content)
        read = ""
        while len(read) < len(content):
            page = await client.call_tool("read_file", {"path": "long.txt", "offset": len(read.encode())})
            assert page.content[0].type == "text"
            read += page.content[0].text
            self.assertEqual(f"offset={len(read.encode())}." in text(page), read != content)
        self.assertEqual(read, content)

        await self.ok(client, "write_file", path="raw", content="AP8A", encoding="base64")
        self.assertIn("binary", await self.fails(client, "read_file", path="raw"))
        self.assertEqual(await self.ok(client, "read_file", path="raw", encoding="base64"), "AP8A")
        self.assertIn('"in/b" 2 bytes', await self.ok(client, "list_files", depth=2, path=None))
        self.assertIn("not_found", await self.fails(client, "read_file", path="absent"))
        self.assertIn("outside the workspace", await self.fails(client, "read_file", path="/etc/passwd"))

        cut = await self.ok(client, "run_command", command="seq 100000")
        self.assertLess(len(cut), 13_000)
        self.assertRegex(cut, r"(?s)^1\n2\n.*left out.*\n100000\n.*/tmp/last-output.txt")
        self.assertEqual(await self.ok(client, "run_command", command="grep -x 50000 /tmp/last-output.txt"), "50000\n")

    async def pictures(self, client: Client) -> None:
        chart = "import matplotlib.pyplot as plt\nplt.plot([1, 3, 2])\nplt.savefig('chart.png')\nplt.show()"
        result = await client.call_tool("run_code", {"code": chart})
        self.assertEqual([data[:4] for data in pictures(result)], [b"\x89PNG"], text(result))
        self.assertIn("chart.png", text(result))
        self.assertEqual(len(pictures(await client.call_tool("read_file", {"path": "chart.png"}))), 1)

        # As they are, these would pass the client's limit on a message.
        noise = "import os, PIL.Image\nfor _ in 'ab': display(PIL.Image.frombytes('L', (800, 800), os.urandom(640000)))"
        self.assertEqual(len(pictures(await client.call_tool("run_code", {"code": noise}))), 2)

    async def mishaps(self, client: Client) -> None:
        self.assertIn("ZeroDivisionError", await self.fails(client, "run_code", code="1 / 0"))
        self.assertIn("Exit code 3", await self.fails(client, "run_command", command="exit 3"))
        self.assertIn("timeout_seconds", await self.fails(client, "run_code", code=ENDLESS, timeout_seconds=0.2))
        self.assertIn("State was lost", await self.fails(client, "run_code", code="import os; os._exit(1)"))
        self.assertIn("python", await self.fails(client, "run_code", code="1", language="cobol"))
        denied = await self.fails(client, "run_command", command=f"curl -fsS --noproxy '' {os.environ['DENIED_URL']}")
        self.assertIn("was denied", denied)

    async def test_handles(self) -> None:
        async with over_http(path="/handles") as client:
            for tool in (await client.list_tools()).tools:
                self.assertIn("sandbox", tool.input_schema["properties"])
            first = await client.call_tool("run_code", {"code": "x = 7"})
            handle = (first.meta or {})["rung/sandbox"]
            self.assertIn(handle, text(first))
        async with over_http(os.environ["OTHER_KEY"], mode=SESSIONLESS) as other:
            self.assertIn("no sandbox", await self.fails(other, "run_code", code="x", sandbox=handle))
            await self.ok(other, "reset_sandbox", sandbox=handle)
        async with over_http(mode=SESSIONLESS) as client:
            self.assertEqual((await self.ok(client, "run_code", code="x", sandbox=handle)).splitlines()[0], "7")
            await self.ok(client, "reset_sandbox", sandbox=handle)
            self.assertIn("no sandbox", await self.fails(client, "run_code", code="x", sandbox=handle))

    async def test_without_a_linux_rung(self) -> None:
        async with over_http(os.environ["MULTI_KEY"]) as client:
            self.assertRegex(await self.ok(client, "run_code", code="6 * 7"), "^42\n.*no variables or files are kept")
            self.assertIn("microvm", await self.fails(client, "run_command", command="true"))
            self.assertIn("microvm", await self.fails(client, "list_files"))

    async def test_a_wrong_key(self) -> None:
        with self.assertRaises((MCPError, ExceptionGroup)) as caught:
            async with over_http("wrong"):
                pass
        self.assertIn("the API key is unknown", repr(caught.exception))


if __name__ == "__main__":
    unittest.main()
