"""Drives the Python SDK, set up only by its three variables, against a real server."""

import asyncio
import base64
import io
import os
import time
import unittest
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

import e2b
from e2b_code_interpreter import AsyncSandbox, Sandbox

# Without these the SDK would call E2B's own hosts.
assert all(os.environ[name].startswith("http://127.0.0.1:") for name in ("E2B_API_URL", "E2B_SANDBOX_URL"))

LONG = 3600
e2b.connection_config.REQUEST_TIMEOUT = LONG
TEXT = "é😀\u2028\x85" * 20_000


def until(condition: Callable[[], object]) -> None:
    """Waits for as long as the test that started this does."""
    while not condition():
        time.sleep(0.05)


class Shared(unittest.TestCase):
    """What one sandbox can show."""

    @classmethod
    def setUpClass(cls) -> None:
        cls.box = Sandbox.create(timeout=LONG, envs={"MADE": "with"}, network={"allow_out": ["allowed.invalid"]})
        cls.addClassCleanup(cls.box.kill)

    def cell(self, code, **options):
        return self.box.run_code(code, timeout=LONG, **options)

    def sh(self, command, **options):
        return self.box.commands.run(command, timeout=LONG, **options)

    def test_code_keeps_state_and_streams(self):
        first = self.cell("import os, sys\nx = 41")
        heard = []
        ran = self.cell(
            f"print({TEXT!r})\nprint('e', file=sys.stderr)\ndisplay('shown')\nx + 1", on_stdout=heard.append
        )
        self.assertEqual("".join(message.line for message in heard), TEXT + "\n")
        self.assertEqual("".join(ran.logs.stderr), "e\n")
        self.assertEqual([(r.text, r.is_main_result) for r in ran.results], [("shown", False), ("42", True)])
        self.assertEqual([r.formats() for r in ran.results], [["text"], ["text"]])
        self.assertEqual((ran.error, ran.execution_count), (None, first.execution_count + 1))
        self.assertEqual(self.cell("os.environ['MADE'] + os.environ['RUN']", envs={"RUN": "out"}).text, "without")
        self.assertEqual(self.cell("'RUN' in os.environ").text, "False")
        self.assertIsNone(self.cell("display(1)").text)
        self.assertIsNone(self.cell("").error)

    def test_rich_results(self):
        code = """
class Rich:
    def _repr_mimebundle_(self):
        return {"text/html": "<b>", "image/png": b"PNG", "application/json": {"a": [1]}, "application/x+json": [2]}
Rich()"""
        (result,) = self.cell(code).results
        self.assertEqual((result.html, base64.b64decode(result.png), result.json), ("<b>", b"PNG", {"a": [1]}))
        self.assertEqual(result.extra, {"application/x+json": [2]})

    def test_errors_and_languages(self):
        error = self.cell("1 / 0").error
        self.assertEqual((error.name, error.value), ("ZeroDivisionError", "division by zero"))
        self.assertIn("1 / 0", error.traceback)
        self.assertEqual(self.cell("const n: number = 2; n * 2", language="ts").text, "4")
        shell = self.cell("echo $MADE; exit 3", language="bash")
        self.assertEqual((shell.logs.stdout, shell.error.value), (["with\n"], "3"))
        with self.assertRaisesRegex(e2b.SandboxException, "cobol.*python"):
            self.cell("1", language="cobol")

    def test_contexts(self):
        self.box.files.make_dir("place")
        context = self.box.create_code_context(cwd="/home/user/place")
        self.assertEqual(self.cell("import os\nown = 1\nos.getcwd()", context=context).text, "/workspace/place")
        self.assertEqual(self.cell("own").error.name, "NameError")
        self.assertIn(context, self.box.list_code_contexts())
        self.box.restart_code_context(context)
        again = self.cell("own", context=context)
        self.assertEqual((again.error.name, again.execution_count), ("NameError", 1))
        self.assertIn("variables are gone", "".join(self.cell("import os; os._exit(1)", context=context).logs.stderr))
        self.box.remove_code_context(context)
        self.assertNotIn(context, self.box.list_code_contexts())
        with self.assertRaisesRegex(e2b.NotFoundException, "no context"):
            self.cell("1", context=context)
        with self.assertRaisesRegex(e2b.SandboxException, "isn't a folder"):
            self.box.create_code_context(cwd="nowhere")

    def test_leaving_interrupts_a_cell(self):
        def leave(_):
            raise InterruptedError

        with self.assertRaises(InterruptedError):
            self.cell("import time\nkept = 7\nprint(flush=True)\ntime.sleep(1e6)", on_stdout=leave)
        with self.assertRaises(e2b.TimeoutException):
            self.box.run_code("time.sleep(1e6)", timeout=0.3)
        self.assertEqual(self.cell("kept").text, "7")

    def test_a_denied_connection_is_told(self):
        code = f"""import http.client, os, urllib.parse
proxy = http.client.HTTPConnection(urllib.parse.urlsplit(os.environ["HTTP_PROXY"]).netloc)
proxy.request("GET", "{os.environ["DENIED_URL"]}")
proxy.getresponse().read()"""
        self.assertIn("was denied", "".join(self.cell(code).logs.stderr))
        self.box.files.write("/tmp/denied.py", code)
        self.assertIn("was denied", self.sh("python3 /tmp/denied.py").stderr)

    def test_commands(self):
        ran = self.sh("echo $MADE $A $PWD; echo e >&2", envs={"A": "a"}, cwd="/tmp")
        self.assertEqual((ran.stdout, ran.stderr, ran.exit_code), ("with a /tmp\n", "e\n", 0))
        self.assertEqual(self.sh("echo $PATH", envs={"PATH": "/own:/bin"}).stdout, "/own:/bin\n")
        self.assertEqual(len(self.sh("head -c 5000000 /dev/zero").stdout), 5_000_000)
        with self.assertRaises(e2b.CommandExitException) as failed:
            self.sh("cat; echo why >&2; exit 3")
        self.assertEqual((failed.exception.exit_code, failed.exception.stderr), (3, "why\n"))
        with self.assertRaisesRegex(e2b.InvalidArgumentException, "isn't a folder"):
            self.sh("true", cwd="nowhere")

    def test_background_commands(self):
        commands = self.box.commands
        cat = self.sh("cat", background=True, stdin=True)
        self.assertIn((cat.pid, "cat"), [(p.pid, p.args[-1]) for p in commands.list()])
        commands.send_stdin(cat.pid, "a")
        commands.stream_input(cat.pid, ["b", b"c"], timeout=LONG)
        cat.close_stdin()
        self.assertEqual(cat.wait().stdout, "abc")

        sleeper = self.sh("sleep 1000000", background=True)
        sleeper.disconnect()
        again = commands.connect(sleeper.pid, timeout=LONG)
        self.assertTrue(commands.kill(sleeper.pid))
        self.assertRaises(e2b.CommandExitException, again.wait)
        self.assertFalse(commands.kill(sleeper.pid))
        self.assertRaises(e2b.NotFoundException, commands.connect, 999_999, timeout=LONG)

    def test_a_timeout_kills_a_command(self):
        self.assertRaises(e2b.TimeoutException, self.box.commands.run, "sleep 2000000", timeout=0.3)
        until(lambda: all("2000000" not in p.args[-1] for p in self.box.commands.list()))

    def test_files(self):
        files, data = self.box.files, bytes(range(256)) * 8192
        self.assertEqual(files.write("d/é.txt", TEXT).path, "/home/user/d/é.txt")
        self.assertEqual(files.read("~/d/é.txt"), TEXT)
        names = ['/home/user/d/e/"a" \\b', "/tmp/100%.txt"]
        self.assertEqual([f.path for f in files.write_files([{"path": n, "data": n} for n in names])], names)
        self.assertEqual([files.read(name) for name in names], names)
        for name, options in {"streamed": {}, "zipped": {"gzip": True}, "form": {"use_octet_stream": False}}.items():
            files.write(name, io.BytesIO(data), **options)
            self.assertEqual(b"".join(files.read(name, format="stream")), data)
        files.write("empty", "")
        self.assertEqual(self.sh("cat /home/user/empty; wc -c < zipped; ln -s e d/link").stdout, f"{len(data)}\n")

        listed = {entry.path: entry.type.value for entry in files.list("/workspace/d")}
        self.assertEqual(
            listed, {"/workspace/d/e": "dir", "/workspace/d/link": "symlink", "/workspace/d/é.txt": "file"}
        )
        self.assertIn(names[0], [entry.path for entry in files.list("d", depth=2)])
        self.assertEqual([entry.path for entry in files.list("/")], ["/tmp", "/workspace"])
        self.assertIn("/workspace/d", [entry.path for entry in files.list("/", depth=2)])
        info = files.get_info("form")
        self.assertEqual((info.name, info.size, info.permissions[:3]), ("form", len(data), "-rw"))
        self.assertEqual([files.make_dir("m/n"), files.make_dir("m/n")], [True, False])
        self.assertEqual(files.rename("form", "m/n/moved").path, "/home/user/m/n/moved")
        files.remove("m")
        files.remove("m")
        self.assertEqual([files.exists("m"), files.exists("/tmp"), files.exists("/home/user")], [False, True, True])
        self.assertRaises(e2b.FileNotFoundException, files.read, "m")
        self.assertRaises(e2b.FileNotFoundException, files.list, "m")
        for outside in (lambda: files.write("/opt/x", "x"), lambda: files.exists("../sandbox")):
            self.assertRaisesRegex(e2b.InvalidArgumentException, "outside the workspace", outside)

    def test_what_is_not_supported_says_so(self):
        box = self.box
        for name, attempt in {
            "PTYs": lambda: box.pty.create(e2b.PtySize(rows=1, cols=1), timeout=LONG),
            "watching": lambda: box.files.watch_dir("."),
            "snapshots": box.create_snapshot,
            "metrics": box.get_metrics,
            "changing a sandbox's network": lambda: box.update_network({"allow_out": []}),
            'acting as "root"': lambda: self.sh("id", user="root"),
            "pausing or resuming only": lambda: box.pause(mode="filesystem"),
            "volumes": lambda: Sandbox.create(volume_mounts={"/v": "v"}),
            "ranges": lambda: Sandbox.create(network={"allow_out": ["127.0.0.0/8"]}),
        }.items():
            with self.subTest(name):
                self.assertRaisesRegex(e2b.SandboxException, "Rung doesn't support " + name, attempt)
        self.assertTrue(box.get_host(80).endswith("support-ports.invalid"))

    def test_refusals_show_their_cause(self):
        for cause, options in {
            "no image": {"template": "missing"},
            "other.invalid": {"network": {"allow_out": ["other.invalid"]}},
            "at most 24h": {"timeout": 10**6},
            "memory_mb": {"memory_mb": 10**6},
        }.items():
            with self.subTest(cause):
                self.assertRaisesRegex(e2b.SandboxException, cause, Sandbox.create, **options)
        self.assertRaisesRegex(e2b.AuthenticationException, "unknown or revoked", Sandbox.create, api_key="wrong")

    def test_the_async_client(self):
        async def drive():
            box = await AsyncSandbox.connect(self.box.sandbox_id)
            await box.files.write("async", io.BytesIO(b"6"))
            cat = await box.commands.run("cat async -", background=True, stdin=True, timeout=LONG)
            await box.commands.send_stdin(cat.pid, "7")
            await cat.close_stdin()
            ran, command = await asyncio.gather(box.run_code("6 * 7", timeout=LONG), cat.wait())
            return ran.text, command.stdout, await box.files.read("async"), await box.is_running()

        self.assertEqual(asyncio.run(drive()), ("42", "67", "6", True))


class Life(unittest.TestCase):
    def test_pause_connect_fork_list_and_expiry(self):
        tag = {"a b&": "c=%41+é"}
        options = {"timeout": LONG, "metadata": tag, "lifecycle": {"on_timeout": "pause"}, "idempotency_key": "once"}
        box = Sandbox.create(**options)
        self.assertEqual(Sandbox.create(**options).sandbox_id, box.sandbox_id)
        info = box.get_info()
        self.assertEqual((info.metadata, info.template_id, info.state), (tag, "code-interpreter-v1", "running"))
        self.assertFalse(info.allow_internet_access)
        box.run_code("x = 1", timeout=LONG)
        self.assertEqual(box.connect(timeout=1).get_info().end_at, info.end_at)

        self.assertEqual([box.pause(), box.pause(), box.is_running()], [True, False, False])
        box = Sandbox.connect(box.sandbox_id, timeout=3 * LONG)
        self.assertGreater(box.get_info().end_at, datetime.now(UTC) + timedelta(seconds=2 * LONG))
        (fork,) = box.fork(timeout=LONG)
        self.assertEqual(fork.run_code("x", timeout=LONG).text, "1")
        box.set_timeout(1)
        until(lambda: box.get_info().state == "paused")

        def ids(query, **options):
            pages, found = Sandbox.list(e2b.SandboxQuery(**query), **options), []
            while pages.has_next:
                found.append([item.sandbox_id for item in pages.next_items()])
            return found

        self.assertEqual(ids({"metadata": tag}, limit=1), [[fork.sandbox_id], [box.sandbox_id]])
        self.assertEqual(ids({"metadata": tag}, order="asc"), [[box.sandbox_id, fork.sandbox_id]])
        self.assertEqual(ids({"state": [e2b.SandboxState.PAUSED]}), [[box.sandbox_id]])
        self.assertEqual(ids({"metadata": {"a b&": "other"}}), [[]])
        self.assertEqual([box.kill(), box.kill(), fork.kill()], [True, False, True])

    def test_a_timeout_ends_a_sandbox(self):
        box = Sandbox.create(timeout=LONG)
        box.set_timeout(1)
        until(lambda: not box.is_running())
        self.assertRaises(e2b.SandboxNotFoundException, Sandbox.connect, box.sandbox_id)
        for attempt in (box.run_code, box.commands.run, box.files.read, box.files.exists, box.files.remove):
            self.assertRaisesRegex(e2b.TimeoutException, "was not found", attempt, "x")


unittest.main()
