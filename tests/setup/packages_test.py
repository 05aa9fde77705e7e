"""third_party/packages, on a PATH that lacks ninja and whose apt-get only takes notes."""

import os
import pty
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from fake_index import ROOT


class PackagesTest(unittest.TestCase):
    def setUp(self):
        self.bin = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.bin)
        for name in ("bash", "env", "sed", "sort"):
            (self.bin / name).symlink_to(shutil.which(name))
        self.notes = self.bin / "notes"
        self.script("c++", "while read -r line; do :; done")
        self.script("cmake", "echo cmake version 3.22.1")
        self.script("sudo", '"$@"')
        self.script("apt-get", f'echo "$*" >>{self.notes}')

    def script(self, name, body):
        (self.bin / name).write_text(f"#!/bin/sh\n{body}\n")
        (self.bin / name).chmod(0o755)

    def check(self, *options, stdin=subprocess.DEVNULL):
        command = [ROOT / "third_party/packages", *options, "doctor"]
        result = subprocess.run(
            command,
            env={"PATH": self.bin},
            stdin=stdin,
            check=False,
            capture_output=True,
            text=True,
        )
        return result.returncode, result.stderr

    def answer_at_a_terminal(self, answer):
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        os.write(keyboard, answer)
        return self.check(stdin=terminal)

    def test_nothing_is_installed_unasked(self):
        status, message = self.check()
        self.assertEqual(status, 1)
        self.assertIn("sudo apt-get install ninja-build\n", message)
        self.assertEqual(self.answer_at_a_terminal(b"\n")[0], 1)
        self.assertFalse(self.notes.exists())

    def test_yes_installs(self):
        self.assertEqual(self.check("--yes")[0], 0)
        self.assertRegex(self.notes.read_text(), "install .* ninja-build")

    def test_an_answer_at_a_terminal_installs(self):
        status, message = self.answer_at_a_terminal(b"y\n")
        self.assertEqual(status, 0)
        self.assertIn("Install ninja-build", message)
        self.assertRegex(self.notes.read_text(), "install .* ninja-build")

    def test_without_apt_the_packages_are_named(self):
        (self.bin / "apt-get").unlink()
        status, message = self.check("--yes")
        self.assertEqual(status, 1)
        self.assertRegex(message, r"^\[missing-packages\].* ninja-build")

    def test_an_old_cmake_is_named(self):
        self.script("ninja", "")
        self.assertEqual(self.check(), (0, ""))
        self.script("cmake", "echo cmake version 3.9.6")
        status, message = self.check()
        self.assertEqual(status, 1)
        self.assertRegex(message, r"^\[cmake-too-old\].* 3\.9\.6")
