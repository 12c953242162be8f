"""Sends what Open WebUI's Jupyter engine sends, with its libraries, and reads the answers as it does."""

import asyncio
import base64
import json
import os
import struct
import unittest
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import aiohttp
import websockets

BASE, KEY = os.environ["SERVER_URL"] + "/compat/jupyter/", os.environ["KEY"]
ENDLESS = "import time\nprint('begun', flush=True)\ntime.sleep(86400)"
# A busy machine must not fail the test.
connect = partial(websockets.connect, open_timeout=None, ping_timeout=None)


@dataclass
class Shown:
    """What reaches the user, and the types of the messages that brought it."""

    stdout: str = ""
    stderr: str = ""
    results: list[str] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)


@asynccontextmanager
async def kernel(key: str = KEY) -> AsyncIterator[str]:
    """Gives the URL of a new kernel's WebSocket."""
    async with aiohttp.ClientSession(base_url=BASE, raise_for_status=True) as http:
        made = await (await http.post("api/kernels", params={"token": key})).json()
        yield f"ws{BASE.removeprefix('http')}api/kernels/{made['id']}/channels?token={key}"
        await http.delete(f"api/kernels/{made['id']}", params={"token": key})


async def send(socket: websockets.ClientConnection, code: str, kind: str = "execute_request") -> str:
    asked = uuid.uuid4().hex
    header = dict(msg_id=asked, msg_type=kind, username="user", session=uuid.uuid4().hex, date="", version="5.3")
    content = dict(
        code=code, silent=False, store_history=True, user_expressions={}, allow_stdin=False, stop_on_error=True
    )
    await socket.send(json.dumps(dict(header=header, parent_header={}, metadata={}, content=content, channel="shell")))
    return asked


async def execute(socket: websockets.ClientConnection, code: str, kind: str = "execute_request") -> Shown:
    asked, shown = await send(socket, code, kind), Shown()
    while True:
        # The library's own limit of 1 MiB is in force.
        message: dict[str, Any] = json.loads(await socket.recv())
        assert message["parent_header"]["msg_id"] == asked
        content = message["content"]
        shown.kinds.append(message["msg_type"])
        if message["msg_type"] == "stream":
            setattr(shown, content["name"], getattr(shown, content["name"]) + content["text"])
        elif message["msg_type"] in ("execute_result", "display_data"):
            shown.results.append(content["data"].get("image/png") or content["data"]["text/plain"])
        elif message["msg_type"] == "error":
            shown.stderr += "\n".join(content["traceback"])
        elif content.get("execution_state") == "idle":
            return shown


async def run(code: str, key: str = KEY) -> Shown:
    async with kernel(key) as url, connect(url) as socket:
        return await execute(socket, code)


class OpenWebUI(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self) -> None:
        asyncio.get_running_loop().set_debug(False)

    async def test_cells(self) -> None:
        async with kernel() as url:
            async with connect(url) as socket:
                shown = await execute(socket, "%matplotlib inline\nx = 41\nprint('é')\ndisplay(1)\nx + 1")
                self.assertEqual((shown.stdout, shown.stderr, shown.results), ("é\n", "", ["1", "42"]))
                kinds = [kind for kind in shown.kinds if kind != "stream"]
                self.assertEqual(kinds, ["status", "display_data", "execute_result", "execute_reply", "status"])

                shown = await execute(socket, "print('''\n%matplotlib inline\n''')")
                self.assertEqual(shown.stdout.strip(), "%matplotlib inline")

                shown = await execute(socket, "import sys\nsys.stderr.write('careful\\n')\nx / 0")
                self.assertRegex(shown.stderr, r"(?s)^careful\nTraceback.*ZeroDivisionError: division by zero$")
                self.assertEqual(shown.stderr.count("Traceback"), 1)

                for kind in "kernel_info", "complete":
                    self.assertIn(kind + "_reply", (await execute(socket, "", kind + "_request")).kinds)
                await self.large(socket)

                await send(socket, ENDLESS)
                while "begun" not in str(await socket.recv()):
                    pass
            # This waits for the cell ahead of it, which only the disconnect can have ended.
            async with connect(url) as socket:
                self.assertEqual((await execute(socket, "1 + 1")).results, ["2"])
                await socket.send("[]")
                with self.assertRaisesRegex(websockets.ConnectionClosedError, "msg_type"):
                    await socket.recv()

            with self.assertRaisesRegex(websockets.InvalidStatus, "404"):
                await connect(url.replace(KEY, os.environ["MULTI_KEY"]))
        with self.assertRaisesRegex(websockets.InvalidStatus, "404"):
            await connect(url)

    async def large(self, socket: websockets.ClientConnection) -> None:
        # JSON spends six bytes on a control character.
        shown = await execute(socket, "import sys\nfor f in sys.stdout, sys.stderr: f.write('\\1\\1\\1東' * 200_000)")
        self.assertTrue(shown.stdout == shown.stderr == "\1\1\1東" * 200_000)

        shown = await execute(socket, "raise ValueError('\\1' * 2_000_000)")
        self.assertIn("left out", shown.stderr)

        wordy = "class C:\n  __repr__ = _repr_html_ = lambda _: '\\1' * 2_000_000\nC()"
        shown = await execute(socket, wordy)
        self.assertIn("left out", shown.results[0])
        self.assertIn('"text/html" form is left out', shown.stderr)

        noise = "import os, PIL.Image\nPIL.Image.frombytes('RGB', (800, 600), os.urandom(1_440_000))"
        shown = await execute(socket, noise)
        width, height = struct.unpack(">II", base64.b64decode(shown.results[0])[16:24])
        self.assertTrue(300 < width < 800 and abs(width * 3 / 4 - height) < 3, (width, height))
        self.assertIn("made smaller", shown.stderr)

        shown = await execute(socket, "class C:\n  _repr_png_ = lambda _: b'no picture'\nC()")
        self.assertIn("A picture is left out", shown.stderr)

    async def test_the_server_enforces_the_total_time(self) -> None:
        shown = await run("import time\nwhile True: print('tick'); time.sleep(0.01)", os.environ["HASTY_KEY"])
        self.assertIn("Timed out: the run was stopped after 200ms", shown.stderr)

    async def test_without_a_linux_rung(self) -> None:
        shown = await run("print('sum')\n6 * 7", os.environ["MULTI_KEY"])
        self.assertEqual((shown.stdout, shown.stderr, shown.results), ("sum\n", "", ["42"]))
        shown = await run("import pandas", os.environ["MULTI_KEY"])
        self.assertRegex(shown.stderr, "tier_unavailable.*pandas.*microvm")

    async def test_keys(self) -> None:
        with self.assertRaisesRegex(aiohttp.ClientResponseError, "401"):
            await run("1", "wrong")
        async with aiohttp.ClientSession(headers={"Authorization": "token " + os.environ["FORGETFUL_KEY"]}) as http:
            self.assertEqual((await http.post(BASE + "api/kernels")).status, 201)
            self.assertIn("/api/contents", (await (await http.get(BASE + "api/contents")).json())["message"])


if __name__ == "__main__":
    unittest.main()
