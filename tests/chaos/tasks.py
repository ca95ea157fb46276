"""A job's tasks as processes under TF_CONFIG, each with a folder of its own and behind a proxy."""

import ctypes
import json
import os
import signal
import socket
import subprocess
from pathlib import Path

from proxy import Proxy

PR_SET_PDEATHSIG = 1
prctl = ctypes.CDLL(None).prctl


class Task:
    def __init__(self, job: str, index: int, root: Path) -> None:
        self.job, self.index = job, index
        self.name = f"{job}:{index}"
        self.folder = root / f"{job}-{index}"
        self.log = root / f"{job}-{index}.log"
        self.out = root / f"{job}-{index}.out"
        # Bound but not listening, it keeps the port from others while the task is down.
        self._port = socket.socket()
        self._port.bind(("127.0.0.1", 0))
        self._port.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.proxy = Proxy(self._port.getsockname())
        self.process: subprocess.Popen[bytes] | None = None

    def start(self, command: list[str], cluster: dict[str, list[str]]) -> None:
        config = {"cluster": cluster, "task": {"type": self.job, "index": self.index}}
        own = [f"--dir={self.folder}", f"--listen=127.0.0.1:{self._port.getsockname()[1]}"]
        with self.log.open("ab") as log, self.out.open("wb") as out:
            self.process = subprocess.Popen(
                command + own,
                stdout=out,
                stderr=log,
                env=os.environ | {"TF_CONFIG": json.dumps(config)},
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL),
            )

    def signal(self, number: int) -> None:
        if self.process:
            self.process.send_signal(number)

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
        self.process = None

    def has_exited(self) -> bool:
        """Whether it has ended without being killed."""
        return self.process is not None and self.process.poll() is not None

    def close(self) -> None:
        self.kill()
        self.proxy.close()
        self._port.close()


class Tasks:
    def __init__(self, counts: dict[str, int], root: Path, command: list[str]) -> None:
        self.all = [Task(job, i, root) for job, count in counts.items() for i in range(count)]
        self.chief = next(task for task in self.all if task.name == "worker:0")
        self._command = command
        self._cluster = {job: [t.proxy.address for t in self.all if t.job == job] for job in counts}

    def start(self, task: Task) -> None:
        task.start(self._command, self._cluster)

    def close(self) -> None:
        for task in self.all:
            task.close()
