# SPDX-License-Identifier: GPL-2.0-or-later
"""Open a page in headless Chromium, over the DevTools protocol on a pipe.

As a program it saves a picture of a page, or of the chart under one heading:

    browser.py PAGE PICTURE.png [HEADING]
"""

import base64
import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--hide-scrollbars"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-dev-shm-usage", "--disable-lcd-text", "--remote-debugging-pipe"),
    *("--window-size=1200,900", "--host-resolver-rules=MAP * ~NOTFOUND"),
    # It refuses to start as root with its sandbox.
    *["--no-sandbox"] * (os.geteuid() == 0),
]

# For each chart: its heading, and how many lines, points, bars and heat maps were drawn.
MARKS = """Object.fromEntries([...document.querySelectorAll(".chart")].map(chart => [
    chart.parentNode.querySelector("h2").textContent,
    [...chart.querySelectorAll(".cartesianlayer :is(.js-line, path.point, .point path, image)")]
        .map(mark => mark.getBoundingClientRect()).filter(box => box.width + box.height).length
]))"""

LEGIBILITY = Path(__file__).with_name("legibility.js")

# Resolves when the page has drawn its charts for the window's present width.
DRAWN = """new Promise(drawn => {
    const poll = () => document.querySelector("[aria-busy=true]") ? setTimeout(poll, 20) : drawn();
    requestAnimationFrame(() => setTimeout(poll));
})"""


class Browser:
    def __init__(self, process):
        self.process, self.ids, self.unread = process, count(1), b""
        self.session, self.events = {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Network", "Log":
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            chunk = self.process.stdout.read1()
            assert chunk, "Chromium ended"
            self.unread += chunk
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        if message.get("method") == "Page.javascriptDialogOpening":
            raise AssertionError(f"the page opened a dialog: {message['params']}")
        return message

    def call(self, method, **params):
        request = {"id": next(self.ids), "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (reply := self.receive()).get("id") != request["id"]:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def evaluate(self, script):
        reply = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, page):
        """Return what is wrong with it: script errors, requests, and empty charts."""
        url, self.events = page.resolve().as_uri(), []
        self.call("Page.navigate", url=url)
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.evaluate(DRAWN)
        urls = [sent["request"]["url"] for sent in self.seen("Network.requestWillBeSent")]
        return [
            *(f"script error: {thrown}" for thrown in self.seen("Runtime.exceptionThrown")),
            *(
                f"console: {c}"
                for c in self.seen("Runtime.consoleAPICalled")
                if c["type"] == "error"
            ),
            *(f"log: {e}" for e in self.seen("Log.entryAdded") if e["entry"]["level"] == "error"),
            *(f"request: {u}" for u in urls if u != url and not u.startswith(("data:", "blob:"))),
            *(f"empty chart: {title}" for title, marks in self.charts().items() if not marks),
        ]

    def resize(self, width):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.evaluate(DRAWN)

    def illegible(self):
        """Return what is hard to read: bare axes, overlaps, text cut off, and broken words."""
        return self.evaluate(LEGIBILITY.read_text())

    def charts(self):
        return self.evaluate(MARKS)

    def texts(self, selector):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)"
        )

    def picture(self, heading=None):
        element = "document.documentElement"
        if heading:
            element = f"""[...document.querySelectorAll("h2")]
                .find(h2 => h2.textContent == {json.dumps(heading)})
                .parentNode.querySelector(".chart")"""
        self.evaluate('document.querySelectorAll(".modebar").forEach(bar => bar.remove())')
        box = self.evaluate(f"{element}.getBoundingClientRect().toJSON()")
        clip = {key: box[key] for key in ("x", "y", "width", "height")} | {"scale": 1}
        shot = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return base64.b64decode(shot["data"])


@contextmanager
def chromium():
    # It takes commands on descriptor 3 and answers on 4, and ends when they are closed.
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >&2', "sh", *FLAGS]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
        subprocess.Popen([*command, f"--user-data-dir={profile}"], **pipes) as process,
    ):
        try:
            yield Browser(process)
            # A signal would leave its socket's folder behind.
            process.communicate()
        finally:
            process.terminate()


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    with chromium() as browser:
        problems = browser.open(Path(sys.argv[1]))
        Path(sys.argv[2]).write_bytes(browser.picture(*sys.argv[3:]))
    sys.exit("\n".join(problems) or None)
