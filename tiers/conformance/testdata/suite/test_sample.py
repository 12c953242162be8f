"""A test for each way that one can end."""

import os
import subprocess
import unittest
from pathlib import Path

WORD = memoryview(bytes(8)).cast("P").itemsize


class A(unittest.TestCase):
    def test_1_climbs(self):
        os.getpid()

    def test_2_reads_data(self):
        self.assertEqual(Path(__file__).with_name("sampledata").joinpath("answer.txt").read_text(), "42\n")

    def test_3_exits(self):
        os._exit(3)

    def test_4_needs_64_bits(self):
        with self.subTest():
            self.assertEqual(WORD, 8)

    def test_5_is_skipped(self):
        self.skipTest("on every rung")

    def test_left_out(self):
        self.fail()


class B(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        subprocess.run("true")

    def test_1(self):
        pass

    def test_2(self):
        pass


class C(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        if WORD == 4:
            raise unittest.SkipTest("on Wasm")

    def test_1(self):
        pass
