"""`actorflow shell` on a pseudo-terminal, and jobs for it to attach to."""

import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time

from harness import COMMAND, ROOT, ServiceTest, die_with_parent, eventually

SMALL_JOB = ROOT / "apps/bench/scaling.toml"


class Terminal:
    def __init__(self, home, arguments):
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))

        def own_the_terminal():
            os.setsid()
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
            die_with_parent()

        self.process = subprocess.Popen(
            [COMMAND, "shell", *map(str, arguments)],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            cwd=home,
            env=os.environ | {"HOME": str(home), "TERM": "xterm"},
            preexec_fn=own_the_terminal,
        )
        os.close(slave)
        self.read()

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def send(self, keys):
        os.write(self.master, keys.encode())

    def read(self, until=r"\n> $"):
        text = ""
        deadline = time.monotonic() + 60
        while not re.search(until, text):
            assert time.monotonic() < deadline, text
            if select.select([self.master], [], [], 1)[0]:
                text += os.read(self.master, 65536).decode().replace("\r", "")
        return text

    def type(self, line, until=r"\n> $"):
        """What it prints between the echo and the next prompt."""
        self.send(line + "\n")
        return self.read(until).partition("\n")[2].removesuffix("> ")

    def number(self, expression):
        return float(self.type(expression).split()[-1].strip("{}"))


class ShellTest(ServiceTest):
    def terminal(self, *arguments):
        terminal = Terminal(self.scratch, arguments)
        self.addCleanup(terminal.close)
        return terminal

    def script(self, commands, *arguments):
        """The results of commands that must work."""
        done = self.run_command("shell", "--json", "--yes", "-c", commands, *arguments)
        self.assertEqual(done.returncode, 0, done.stderr)
        return [json.loads(line) for line in done.stdout.splitlines()]

    def attached(self, commands):
        return self.script(commands, "--connect", self.folder)

    def step(self):
        return self.attached("status")[0]["rows"][0]["step"]

    def start(self, *arguments):
        """Returns once a shell can attach."""
        log = self.enterContext((self.scratch / "job.log").open("a"))
        job = subprocess.Popen(
            [COMMAND, *map(str, arguments), "--dir", self.folder],
            stdout=subprocess.PIPE,
            stderr=log,
            preexec_fn=die_with_parent,
        )
        self.addCleanup(job.communicate)
        self.addCleanup(job.kill)

        def answers():
            assert job.poll() is None, (self.scratch / "job.log").read_text()
            return self.run_command("shell", "--connect", self.folder, "-c", "why").returncode == 0

        eventually(answers)
        return job

    def train(self, *arguments):
        return self.start("train", SMALL_JOB, "--steps=100000000", "--json", *arguments)
