"""Runs, against the real server. sdk_test.go starts it."""

import os
import pickle
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone
from unittest import mock

import rung


class Runs(unittest.TestCase):
    def setUp(self):
        self.client = self.enter(rung.Client())

    def enter(self, manager):
        self.addCleanup(manager.__exit__, None, None, None)
        return manager.__enter__()

    def test_a_run_takes_and_gives_everything(self):
        code = (
            "import os, sys\n"
            "print(input(), sys.argv[1], os.environ['A'], open('é.txt').read())\n"
            "open('out.bin', 'wb').write(open('in.bin', 'rb').read()[::-1])"
        )
        files = [{"path": "in.bin", "content": b"\x00\xff"}, {"path": "é.txt", "content": "😀", "read_only": True}]
        reply = self.client.run(code, stdin="in", args=("arg",), env={"A": "env"}, files=files, tier="wasm")
        self.assertEqual((reply.status, reply.tier, reply.stdout), ("ok", "wasm", "in arg env 😀\n"))
        self.assertEqual(reply.results, [{"text/plain": "2"}])
        self.assertEqual([(file.path, file.data) for file in reply.files], [("out.bin", b"\xff\x00")])

    def test_a_program_that_fails_is_a_reply(self):
        reply = self.client.run("1 / 0")
        self.assertEqual((reply.status, reply.exception.name), ("error", "ZeroDivisionError"))

    def test_a_batch_gives_each_run_its_reply_or_its_error(self):
        runs = [{"stdin": "é"}, {"stdin": "b", "files": [{"path": "f", "content": b"\xff"}]}, {"code": ""}]
        code, files = "print(input(), open('f', 'rb').read())", [{"path": "f", "content": b"\x00"}]
        batch = self.client.batch(iter(runs), code=code, files=files, tier="wasm", concurrency=2)
        first, second, third = sorted(batch, key=lambda result: result.index)
        self.assertEqual((first.reply.stdout, second.reply.stdout), ("é b'\\x00'\n", "b b'\\xff'\n"))
        self.assertEqual((first.error, third.reply, third.error.code), (None, None, "invalid_request"))
        self.assertEqual(list(self.client.batch([])), [])
        with self.assertRaisesRegex(rung.APIError, r"runs\[0\]\.cod: unknown"):
            next(self.client.batch([{"cod": "1"}]))

    def test_threads_share_a_client(self):
        with ThreadPoolExecutor(4) as pool:
            printed = list(pool.map(lambda n: self.client.run(f"print({n})").stdout, range(12)))
        self.assertEqual(printed, [f"{n}\n" for n in range(12)])

    def test_a_connection_is_kept_and_has_no_timeout(self):
        list(self.client.stream("1"))
        ((connection, *_),) = self.client._transport._connections._idle
        self.assertIsNone(connection.sock.gettimeout())

    def test_explain_follows_the_pin_and_the_risk(self):
        self.assertEqual(self.client.explain("1").tier, "wasm")
        explanation = self.client.explain("1", tier="gvisor", risk={"author": "model"})
        self.assertEqual((explanation.tier, explanation.route.score), ("gvisor", 30))

    def test_a_stream_through_a_proxy_with_tls(self):
        client = self.enter(rung.Client(os.environ["TLS_URL"]))
        route, *middle, done = client.stream("import sys\nprint('é' * 200_000)\nprint('b', file=sys.stderr)\n7")
        self.assertEqual((route.kind, route.tier, done.kind, done.reply.status), ("route", "wasm", "done", "ok"))
        for kind, text in ("stdout", "é" * 200_000 + "\n"), ("stderr", "b\n"):
            self.assertEqual("".join(event.text for event in middle if event.kind == kind), text)
        self.assertIn(rung.ResultEvent(result={"text/plain": "7"}), middle)

    def test_refusals_are_typed(self):
        wrong = self.enter(rung.Client(api_key="rung_wrong"))
        for call, code, status, words in [
            (lambda: self.client.run("1", langauge="js"), "invalid_request", 400, "language"),
            (lambda: list(self.client.stream("1", packages=["six"])), "forbidden", 403, "packages"),
            (lambda: self.client.get_session("ses_none"), "not_found", 404, "session"),
            (lambda: wrong.run("#" * 2_000_000), "unauthorized", 401, "key"),
        ]:
            with self.subTest(code), self.assertRaisesRegex(rung.APIError, words) as caught:
                call()
            error = pickle.loads(pickle.dumps(caught.exception))
            self.assertEqual((error.code, error.status), (code, status))
            self.assertRegex(error.request_id, "^(run|req)_")

    def test_network_and_secrets(self):
        hosts, expiry = ["api.example.com"], datetime.now(timezone.utc).replace(microsecond=0) + timedelta(hours=2)
        sealed = self.client.seal("a-sealed-value", hosts=hosts, expires_at=expiry)
        self.assertEqual(sealed.expires_at, expiry)
        reply = self.client.run(
            'echo "${STORED:+stored} ${SEALED:+sealed}"; curl -s "$OTHER" >/dev/null',
            language="bash",
            env={"OTHER": os.environ["FAULTS_URL"]},
            network={"allow": hosts},
            secrets=["STORED"],
            sealed_secrets={"SEALED": sealed.token},
        )
        self.assertEqual((reply.stdout, reply.route.reach), ("stored sealed\n", "secrets"))
        self.assertEqual(["http://" + denial.host for denial in reply.denied], [os.environ["FAULTS_URL"]])

    def test_a_spent_quota_is_waited_out(self):
        key = os.environ["ONE_SESSION_KEY"]
        hasty = self.enter(rung.Client(api_key=key, max_retries=0))
        first = self.enter(hasty.create_session())
        with self.assertRaises(rung.APIError) as caught:
            hasty.create_session()
        error = caught.exception
        self.assertEqual((error.code, error.status, error.retry_after), ("quota_exceeded", 429, 1))

        # The place is freed only once the client waits.
        with mock.patch("rung._transport.sleep", side_effect=lambda _: first.__exit__(None)) as sleep:
            second = self.enter(self.enter(rung.Client(api_key=key, max_retries=1000)).create_session())
        self.assertNotEqual(second.id, first.id)
        self.assertGreaterEqual(sleep.call_args.args[0], 1)
