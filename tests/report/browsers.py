"""Real key presses and mouse moves in headless Chromium and Firefox, over each one's own protocol."""
import json
import os
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Callable

PATIENCE = 60  # seconds

# The code that Chromium wants for each key, and the character that stands for it in WebDriver.
KEYS = {
    "Tab": (9, "\ue004"), "Enter": (13, "\ue006"), "Escape": (27, "\ue00c"), "ArrowLeft": (37, "\ue012"),
    "ArrowUp": (38, "\ue013"), "ArrowRight": (39, "\ue014"), "ArrowDown": (40, "\ue015"),
}


def wait_for(condition: Callable[[], Any], describe: Callable[[], str]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(describe())
        time.sleep(0.05)


class Browser(ABC):
    process: subprocess.Popen

    @abstractmethod
    def evaluate(self, expression: str) -> Any: ...

    @abstractmethod
    def navigate(self, url: str) -> None: ...

    @abstractmethod
    def press(self, key: str) -> None:
        """Takes a name in KEYS, or one character."""

    @abstractmethod
    def mouse(self, action: str, x: int, y: int) -> None:
        """The action is "move", "down" or "up"."""

    @abstractmethod
    def resize(self, width: int, height: int) -> None: ...

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()


class Chromium(Browser):
    """Speaks the DevTools protocol, which Chromium reads from descriptor 3 and writes to descriptor 4."""

    def __init__(self, program: str, profile: Path) -> None:
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
                 "--disable-component-update", "--disable-sync", "--disable-smooth-scrolling", "--remote-debugging-pipe",
                 f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        self.process = subprocess.Popen(["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", program, *flags],
                                        env={**os.environ, "TMPDIR": str(profile)},
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.received = b""
        self.calls = 0
        self.buttons = 0
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)

    def call(self, method: str, **params: Any) -> Any:
        self.calls += 1
        self.process.stdin.write(json.dumps({"id": self.calls, "method": method, "params": params, **self.session}).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            while b"\0" not in self.received:
                more = self.process.stdout.read1()
                if not more:
                    raise EOFError("Chromium has ended")
                self.received += more
            text, self.received = self.received.split(b"\0", 1)
            reply = json.loads(text)
            if reply.get("id") != self.calls:
                continue
            if "error" in reply or "exceptionDetails" in reply["result"]:
                raise RuntimeError(f"{method} {params}: {reply}")
            return reply["result"]

    def evaluate(self, expression: str) -> Any:
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)["result"].get("value")

    def navigate(self, url: str) -> None:
        self.call("Page.navigate", url=url)

    def press(self, key: str) -> None:
        code = KEYS[key][0] if key in KEYS else 0
        text = {"Enter": "\r"}.get(key, "" if key in KEYS else key)
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=code, text=text)
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)

    def mouse(self, action: str, x: int, y: int) -> None:
        self.buttons = {"down": 1, "up": 0}.get(action, self.buttons)
        kind = {"move": "mouseMoved", "down": "mousePressed", "up": "mouseReleased"}[action]
        button = "left" if self.buttons or action == "up" else "none"
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button=button, buttons=self.buttons, clickCount=1)

    def resize(self, width: int, height: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)


class Firefox(Browser):
    """Speaks Marionette, on a loopback port that Firefox chooses and writes into its profile."""

    def __init__(self, program: str, profile: Path) -> None:
        preferences = {"marionette.port": 0, "network.dns.disabled": True, "general.smoothScroll": False}
        (profile / "user.js").write_text("".join(f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items()))
        self.process = subprocess.Popen([program, "--headless", "--marionette", "--no-remote", "--profile", profile],
                                        env={**os.environ, "HOME": str(profile), "TMPDIR": str(profile)},
                                        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            port = profile / "MarionetteActivePort"
            wait_for(lambda: port.exists() and port.read_text(), lambda: "Firefox did not start")
            self.stream = socket.create_connection(("127.0.0.1", int(port.read_text())), PATIENCE).makefile("rwb")
            self.receive()
            self.call("NewSession")
        except OSError:
            self.close()
            raise

    def receive(self) -> Any:
        length = b""
        while (digit := self.stream.read(1)).isdigit():
            length += digit
        if not length:
            raise EOFError("Firefox has ended")
        return json.loads(self.stream.read(int(length)))

    def call(self, command: str, **params: Any) -> Any:
        message = json.dumps([0, 1, f"WebDriver:{command}", params]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        if error:
            raise RuntimeError(f"{command} {params}: {error['message']}")
        return result

    def evaluate(self, expression: str) -> Any:
        return self.call("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def navigate(self, url: str) -> None:
        self.call("Navigate", url=url)

    def press(self, key: str) -> None:
        value = KEYS[key][1] if key in KEYS else key
        actions = [{"type": kind, "value": value} for kind in ("keyDown", "keyUp")]
        self.call("PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def mouse(self, action: str, x: int, y: int) -> None:
        step = {"type": "pointerMove", "x": x, "y": y} if action == "move" else {"type": f"pointer{action.title()}", "button": 0}
        self.call("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": [step]}])

    def resize(self, width: int, height: int) -> None:
        """Firefox has a least width, so the window may stay wider than this."""
        self.call("SetWindowRect", width=width, height=height)
