"""Sessions and their files, on the real server's gVisor."""

import io
import itertools
import random
import tempfile
import unittest
from pathlib import Path

import rung

USER = "Zoë & 李"
LOOP = "import time\nprint('looping', flush=True)\nwhile True: time.sleep(0.05)"


class Sessions(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.client = rung.Client()
        cls.addClassCleanup(cls.client.close)
        cls.session = cls.client.create_session(user=USER, metadata={"chat": "1"}, limits={"workspace_mb": 16})
        cls.addClassCleanup(cls.session.end)
        cls.files = cls.session.files

    def refused(self, code, call, *args):
        with self.assertRaises(rung.APIError) as caught:
            call(*args)
        self.assertEqual(caught.exception.code, code)

    def test_it_is_found_again_by_its_user(self):
        self.session.run("found = 1")
        again = self.client.get_session(self.session.id, user=USER)
        self.assertEqual(again.run("print(found)").stdout, "1\n")
        self.assertEqual((again.info.tier, again.info.metadata), ("gvisor", {"chat": "1"}))
        self.assertLess(again.info.created_at, again.info.expires_at)
        self.assertEqual(again.update(idle_timeout_ms=7_200_000).idle_timeout_ms, 7_200_000)
        self.assertEqual([each.id for each in self.client.list_sessions(user=USER).sessions], [again.id])
        self.assertEqual(self.client.list_sessions(user="another").sessions, [])
        self.refused("not_found", lambda: self.client.get_session(again.id, user="another"))
        self.refused("not_found", self.client.get_session(again.id).run, "1")

    def test_pause_and_fork(self):
        self.session.run("n = 1")
        self.assertEqual(self.session.pause().state, "paused")
        first, second = self.session.fork(2)
        with first, second:
            self.assertEqual(first.info.forked_from, self.session.id)
            self.assertEqual(first.run("n += 1; print(n)").stdout, "2\n")
            second.end()
        self.refused("not_found", first.refresh)
        self.assertEqual(self.session.resume().state, "running")
        self.assertEqual(self.session.run("print(n)").stdout, "1\n")

    def test_an_interrupt_ends_a_stream(self):
        for event in self.session.stream(LOOP):
            if event.kind == "stdout":
                self.session.interrupt()
        self.assertEqual(event.reply.status, "cancelled")

    def test_leaving_a_stream_cancels_its_run(self):
        stream = self.session.stream(LOOP, limits={"timeout_ms": 600_000})
        for event in stream:
            if event.kind == "stdout":
                break
        self.assertEqual(list(stream), [])
        # This waits behind the loop, which would have ended by its timeout only after ten minutes.
        self.assertLess(self.session.run("1").usage.queue_ms, 500_000)

    def test_every_kind_of_source(self):
        data = random.Random(1).randbytes(700_000)
        moved = io.BytesIO(b"skip" + data)
        moved.seek(4)
        for source, want in [(data, data), (moved, data), (iter([data[:5], b"", data[5:]]), data), ("é", b"\xc3\xa9")]:
            self.assertEqual(self.files.write("source", source).size, len(want))
            with self.files.open("/workspace/source") as file:
                self.assertEqual(file.read(1) + file.read(), want)

    def test_local_files_and_names(self):
        name = "数据 #1?%2F+😀.csv"
        with tempfile.TemporaryDirectory() as folder:
            for content in b"", b"a,b\n" * 100_000:
                Path(folder, name).write_bytes(content)
                self.assertEqual(self.files.upload(Path(folder, name)).path, name)
                self.files.download(name, Path(folder, "copy"))
                self.assertEqual(Path(folder, "copy").read_bytes(), content)
        self.assertEqual(self.session.run(f"print(len(open({name!r}).read()))").stdout, "400000\n")

    def test_folders(self):
        self.assertEqual(self.files.mkdir("top/empty").type, "folder")
        self.files.write("top/é/file", b"")
        listed = [(each.path, each.type) for each in self.files.list("top", depth=2).files]
        self.assertEqual(listed, [("top/empty", "folder"), ("top/é", "folder"), ("top/é/file", "file")])
        self.assertIn("top", [each.path for each in self.files.list().files])
        self.assertRaisesRegex(ValueError, "is a folder", self.files.read, "top")
        self.assertRaisesRegex(ValueError, "names a folder", self.files.write, "top/", b"")
        self.assertRaisesRegex(ValueError, "leaves the workspace", self.files.delete, "top/../..")
        self.files.delete("top")
        self.refused("not_found", self.files.read, "top/é/file")

    def test_uploads_that_fail_leave_nothing(self):
        def failing():
            yield bytes(300_000)
            raise OSError("the source failed")

        self.assertRaisesRegex(OSError, "the source failed", self.files.write, "failed", failing())
        self.refused("workspace_full", self.files.write, "failed", itertools.repeat(bytes(1 << 20)))
        self.refused("not_found", self.files.read, "failed")
