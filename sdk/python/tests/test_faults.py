"""Servers that misbehave, as faults_test.go makes them."""

import io
import json
import os
import tempfile
import traceback
import unittest
import uuid
from pathlib import Path
from unittest import mock
from urllib.request import ProxyHandler, build_opener

import rung

KEY = "rung_never_shown"


class Faults(unittest.TestCase):
    def setUp(self):
        self.sleep = mock.patch("rung._transport.sleep").start()
        self.addCleanup(mock.patch.stopall)

    def client(self, fault, **options):
        self.name = uuid.uuid4().hex
        return rung.Client(f"{os.environ['FAULTS_URL']}/{fault}/{self.name}", KEY, **options)

    def seen(self):
        with build_opener(ProxyHandler({})).open(f"{os.environ['FAULTS_URL']}/seen/{self.name}") as reply:
            return json.load(reply)

    def test_retries_wait_as_told_and_end(self):
        self.assertRaises(rung.APIError, self.client("overloaded").run, "1")
        self.assertEqual(self.seen(), ['{"code":"1"}'] * 4)
        self.assertEqual([int(call.args[0]) for call in self.sleep.call_args_list], [7, 7, 7])

    def test_a_batch_that_lacks_a_line_is_an_error(self):
        for fault in "short", "cut", "twice":
            with self.subTest(fault):
                batch = self.client(fault).batch([{}, {}], code="1")
                self.assertEqual(next(batch).error.message, "é😀")
                self.assertRaises(rung.TransportError, next, batch)

    def test_what_is_never_repeated(self):
        for fault, options, kind in [
            ("overloaded", {"max_retry_wait": 6}, rung.APIError),
            ("session_unavailable", {}, rung.APIError),
            ("cut", {}, rung.TransportError),
            ("proxy", {}, rung.TransportError),
        ]:
            with self.subTest(fault):
                self.assertRaises(kind, self.client(fault, **options).run, "1")
                self.assertEqual(len(self.seen()), 1)

    def test_only_an_upload_that_can_be_rewound_is_repeated(self):
        moved = io.BytesIO(b"skip data")
        moved.seek(5)
        for source, times in (b"data", 2), (moved, 2), (iter([b"data"]), 1):
            files = self.client("rate_limited", max_retries=1).get_session("ses_fake").files
            self.assertRaises(rung.APIError, files.write, "file", source)
            self.assertEqual(self.seen(), ["data"] * times)

    def test_a_stream_that_ends_badly_raises(self):
        for fault, code in ("cut", "transport"), ("short", "transport"), ("overloaded", "overloaded"):
            with self.subTest(fault), self.client(fault).stream("1") as stream:
                self.assertEqual(next(stream).text, "é😀")
                with self.assertRaises(rung.RungError) as caught:
                    next(stream)
                self.assertEqual((caught.exception.code, caught.exception.request_id), (code, "req_fake"))
                self.assertEqual(len(self.seen()), 1)

    def test_a_download_that_is_cut_keeps_the_old_file(self):
        files = self.client("cut").get_session("ses_fake").files
        self.assertRaises(rung.TransportError, files.read, "file")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "old").write_text("old")
            self.assertRaises(rung.TransportError, files.download, "file", Path(folder, "old"))
            self.assertEqual([path.read_text() for path in Path(folder).iterdir()], ["old"])

    def test_a_later_server_may_add_fields_and_events(self):
        client = self.client("later")
        self.assertEqual(client.run("1").status, "ok")
        self.assertEqual([event.kind for event in client.stream("1")], ["stdout", "done"])

    def test_the_key_never_shows(self):
        client = self.client("proxy")
        shown = [repr(client), repr(vars(client)), repr(vars(client.get_session("ses_fake")))]
        for call in lambda: client.run("1"), lambda: rung.Client(KEY, KEY), lambda: rung.Client(api_key=KEY + "\r\nx"):
            with self.assertRaises((rung.RungError, ValueError)) as caught:
                call()
            shown += [repr(caught.exception), *traceback.format_exception(caught.exception)]
        self.assertNotIn(KEY, "".join(shown))
