"""The processes and receivers that the soak runs, and makes fail."""

import json
import os
import select
import signal
import socket
import socketserver
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / "build/test-tools"
TARGET = TOOLS / "target/release_net6.0/Target.dll"
PATIENCE = 60


class Failure(Exception):
    pass


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting for {what}")
        time.sleep(0.2)


class Target:
    def __init__(self, command: list[str | Path], sockets: Path, serial: int) -> None:
        # The argument makes each a program of its own, as one that keeps being killed is left alone.
        self.process = subprocess.Popen(
            [*command, f"emit count=0 start={serial}"], cwd=sockets,
            env={**os.environ, "TMPDIR": str(sockets)}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.paused = False
        # The bursts that it has written since the running daemon was seen to trace it.
        self.traced: list[range] | None = None
        self.untraced_bursts = 0
        self.line()
        self.line()

    def line(self) -> bytes:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], PATIENCE)[0]:
            raise Failure(f"target {self.process.pid} hangs")
        if not (line := self.process.stdout.readline()):
            raise Failure(f"target {self.process.pid} ended with status {self.process.wait()}")
        return line

    def send(self, text: str) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(f"{text}\n".encode())

    def command(self, text: str) -> str:
        self.send(text)
        if not (answer := self.line()).startswith(b"ok"):
            raise Failure(f"target {self.process.pid} answered {answer!r} to '{text}'")
        return answer[2:].decode().strip()

    def exit(self) -> None:
        self.process.communicate(timeout=PATIENCE)
        if self.process.returncode != 0:
            raise Failure(f"target {self.process.pid} ended with status {self.process.returncode}")


class Daemon:
    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary = binary
        self.folder = folder
        with (folder / "daemon.log").open("a") as log:
            self.process = subprocess.Popen([binary, "run", "-c", "policy.yaml"], cwd=folder, stderr=log)

    def command(self, *words: str) -> "subprocess.CompletedProcess[str]":
        if self.process.poll() is not None:
            raise Failure(f"the daemon ended with status {self.process.returncode}")
        return subprocess.run([self.binary, *words, "-c", "policy.yaml"], cwd=self.folder, capture_output=True,
                              text=True, timeout=PATIENCE, check=False)

    def status(self) -> Any:
        answer = self.command("status", "--json")
        if answer.returncode != 0:
            raise Failure(f"status failed: {answer.stderr}")
        return json.loads(answer.stdout)

    def stop(self) -> None:
        self.process.terminate()
        if self.process.wait(PATIENCE) != 0:
            raise Failure(f"the daemon ended with status {self.process.returncode}")

    def proc(self, name: str) -> Path:
        return Path(f"/proc/{self.process.pid}/{name}")

    def resident_kib(self) -> int:
        """With the pages that only the standby has."""
        total = int(self.proc("status").read_text().split("VmRSS:")[1].split()[0])
        for child in self.proc(f"task/{self.process.pid}/children").read_text().split():
            lines = Path(f"/proc/{child}/smaps_rollup").read_text().splitlines()
            total += sum(int(line.split()[1]) for line in lines if line.startswith(("Private_Clean", "Private_Dirty")))
        return total

    @contextmanager
    def frozen(self) -> Iterator[None]:
        self.process.send_signal(signal.SIGSTOP)
        try:
            wait_for("the daemon to stop", lambda: self.process.poll() is not None
                     or ") T " in self.proc("stat").read_text())
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def descriptors(self) -> int:
        return len(os.listdir(self.proc("fd")))

    def has_sanitizer(self) -> bool:
        return any(name in self.proc("maps").read_text() for name in ("libasan", "libtsan"))


class Archive:
    """The far end of the http sink. While `failing` it answers 503."""

    def __init__(self, folder: Path) -> None:
        self.failing = False
        archive = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_PUT(self) -> None:
                size = int(self.headers["Content-Length"])
                body = self.rfile.read(size)
                accepted = len(body) == size and not archive.failing
                if accepted:
                    (folder / Path(self.path).name).write_bytes(body)
                self.send_response(200 if accepted else 503)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def handle(self) -> None:
                with suppress(ConnectionError):  # the daemon was killed
                    super().handle()

            def log_message(self, format: str, *arguments: object) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = server.server_port
        threading.Thread(target=server.serve_forever, daemon=True).start()


class Collector:
    """The far end of the socket sink. It reads all that it was sent, even when it leaves."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.numbers: list[int] = []
        self.bad_lines: list[bytes] = []
        self.connections: set[socket.socket] = set()
        collector = self

        class Handler(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                collector.connections.add(self.connection)
                for line in self.rfile:
                    if line.endswith(b"\n"):
                        collector.take(line)
                collector.connections.discard(self.connection)

        server = socketserver.ThreadingUnixStreamServer(str(path), Handler)
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def take(self, line: bytes) -> None:
        try:
            event = json.loads(line)
            if event["event"] == "Padded":
                self.numbers.append(event["fields"]["number"])
        except (ValueError, KeyError):
            self.bad_lines.append(line)

    def leave(self) -> None:
        self.path.rename(self.path.with_suffix(".away"))
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_WR)

    def come_back(self) -> None:
        self.path.with_suffix(".away").rename(self.path)
