#!/usr/bin/env python3
"""Works the page of page_test.cpp's incident as a user would: page_user.py chromium|firefox-esr PAGE [STEP...]"""
import json
import re
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable

from browsers import Browser, Chromium, Firefox, wait_for


def find(selector: str, text: str = "") -> str:
    """An expression for the first such element that holds the text."""
    return f"[...document.querySelectorAll({json.dumps(selector)})].find((one) => one.textContent.includes({json.dumps(text)}))"


class User:
    def __init__(self, browser: Browser, url: str) -> None:
        self.browser = browser
        self.url = url

    def expect(self, expression: str, wanted: Any = True) -> None:
        """A string is a regular expression."""
        def holds() -> bool:
            value = self.browser.evaluate(expression)
            return bool(re.search(wanted, value or "")) if isinstance(wanted, str) else value == wanted
        wait_for(holds, lambda: f"{expression} is {self.browser.evaluate(expression)!r}, not {wanted!r}")

    def reads(self, selector: str, pattern: str) -> None:
        self.expect(f"{find(selector)}?.innerText", pattern)

    def sees(self, selector: str, text: str = "") -> None:
        """The middle of the element is on the screen, and nothing else covers it."""
        self.expect(f"""((one) => {{
          const box = one?.getBoundingClientRect();
          return !!box && one.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
        }})({find(selector, text)})""")

    def open(self, fragment: str = "") -> None:
        self.browser.navigate("about:blank")
        self.expect("location.href", "^about:blank")
        self.browser.navigate(self.url + fragment)
        self.expect("document.readyState === 'complete' && !!document.querySelector('h1')")
        self.browser.evaluate("addEventListener('error', (event) => (document.body.dataset.error = event.message))")

    def reopen(self) -> None:
        """Opens the address afresh, as someone does who was sent it."""
        self.open(self.browser.evaluate("location.hash"))

    def back(self) -> None:
        self.browser.evaluate("new Promise((done) => { addEventListener('popstate', () => done()); history.back(); })")

    def point(self, selector: str, text: str = "", across: float = 0.5) -> tuple[int, int]:
        # A scroll event hides the tooltip, so this waits for the frame in which that event comes.
        x, y = self.browser.evaluate(f"""new Promise((done) => {{
          const one = {find(selector, text)};
          one.scrollIntoView({{block: "center"}});
          requestAnimationFrame(() => {{
            const box = one.getBoundingClientRect();
            done([box.x + box.width * {across}, box.y + box.height / 2]);
          }});
        }})""")
        self.browser.mouse("move", int(x), int(y))
        return int(x), int(y)

    def click(self, selector: str, text: str = "") -> None:
        place = self.point(selector, text)
        self.browser.mouse("down", *place)
        self.browser.mouse("up", *place)

    def press(self, *keys: str) -> None:
        for key in keys:
            self.browser.press(key)

    def tab_to(self, selector: str, text: str = "") -> None:
        for _ in range(200):
            if self.browser.evaluate(f"document.activeElement === {find(selector, text)}"):
                return
            self.press("Tab")
        raise AssertionError(f"Tab does not reach {selector} {text}")


def first_screen(user: User) -> None:
    user.reads(".claim", "CPU use rose.*Shop.Prices.Quote")
    for part in (".claim", ".overview .plot", ".onset b"):
        user.sees(part)
    user.reads(".overview figcaption", "CPU use")
    user.expect(f"Math.abs(parseFloat({find('.onset')}.style.left) - 50) < 5")


def keyboard_alone(user: User) -> None:
    user.tab_to("nav [data-section=cpu]")
    user.press("Enter")
    user.tab_to("#cpu .flame")
    user.press("ArrowDown")
    user.reads("#cpu .readout", r"^Shop.Api.Get 16 s, 80.0%")
    user.press("ArrowRight", "ArrowDown")
    user.reads("#cpu .readout", r"^Shop.Json.Parse 2.4 s, 12.0%")
    user.press("ArrowUp", "Enter")
    user.expect(f"{find('#cpu .frame.current', 'Api.Post')}.style.width", "^100%")
    user.sees("#cpu .frame.current")
    user.press("Escape")
    user.expect(f"{find('#cpu .frame', 'Api.Post')}.style.width", "^16%")
    user.tab_to("#locks .jump", "400 ms")
    user.press("Enter", "+")
    user.reads("#timeline .status", r"^Showing 6\.90\d? s to 7\.50\d? s")
    user.expect("location.hash", "view=6902_7502")
    user.open()
    user.tab_to(".overview input")
    user.press(*"25", "Tab", *"30", "Enter")
    user.reads("#stretch", r"25\.00 s to 30\.00 s, against the 25 s before")


def search(user: User) -> None:
    user.click("#cpu input")
    user.press(*" parse ")
    user.reads("#cpu .matches", r"^16.0% of the time matches \(81 samples\) · 3 frames")
    for place, name in enumerate(("Json.Parse", "ParseLeaf", "ParseOnce"), 1):
        user.press("Enter")
        user.reads("#cpu .matches", f"{place} of 3 frames")
        user.sees("#cpu .frame.current", name)
        user.sees("#cpu input")
    user.click("#cpu button", "Previous")
    user.sees("#cpu .frame.current", "ParseLeaf")
    user.click("#cpu .frame", "Api.Post")
    user.reads("#cpu .matches", "^75.0% of the zoomed time matches, 16.0% of all")
    user.reopen()
    user.reads("#cpu .matches", "^75.0% of the zoomed")
    user.sees("#cpu .frame", "Json.Parse")


def colours(user: User) -> None:
    for name, colour in (("libcoreclr.so", "frame-native"), ("String.Concat", "frame-plain"), ("Json.Parse", "hsl")):
        user.expect(f"{find('#cpu .frame', name)}.style.background", colour)


def tooltips(user: User) -> None:
    for bar, text in ((4, "^1 ms to 10 ms: 38$"), (6, "^100 ms to 1 s: 1$")):
        user.point(f"#locks .histogram > :nth-child({bar})")
        user.reads("#tip:not([hidden])", text)
    user.browser.evaluate("scrollBy(0, -3)")
    user.expect(f"{find('#tip')}.hidden")


def processes(user: User) -> None:
    shown = f"{find('h1')}.textContent + ' ' + {find('#process')}.selectedOptions[0].text"
    user.tab_to("#process")
    user.press("ArrowDown")
    user.expect(shown, "^Billing Billing")
    user.click("nav [data-section=cpu]")
    user.back()
    user.expect(shown, "^Billing Billing")
    user.back()
    user.expect(shown, "^Shop Shop")
    user.open("#cpu&process=2")
    user.expect(shown, "^Billing Billing")


def maximum_and_back(user: User) -> None:
    user.click("#locks .jump", "400 ms")
    user.expect("document.activeElement.closest('section').id", "timeline")
    user.sees("#timeline .status", "400 ms at 7.002 s")
    user.back()
    user.sees("#locks .jump", "400 ms")
    user.expect("document.activeElement.textContent", "^400 ms")
    user.reads("#timeline .status", r"^Showing 0\.0 s to 40\.0 s\.$")
    user.press("Enter")
    user.click("#timeline button", "Zoom in")
    user.reopen()
    user.sees("#timeline .status", "Showing 6.90")
    user.reads("#timeline .status", "Lock wait, 400 ms")


def wrong_address(user: User) -> None:
    user.open("#nowhere&process=9&cpu.zoom=1e9&view=5_x&moment=1&stretch=9_2&group=%ZZ")
    user.reads("h1", "Shop")
    user.reads("#timeline .status", r"^Showing 0\.0 s to 40\.0 s\.$")
    user.expect(f"{find('#widen')}.hidden")


def sorting(user: User) -> None:
    user.click("#threads .opener", "import-#")
    for heading, first in (("min", "import-#"), ("max", "Pool workers"), ("max", "import-#"), ("time", "Pool workers")):
        user.click("#threads th button", heading)
        user.reads("#threads .opener", first)
        user.expect(f"{find('#threads .inside')}.previousSibling.textContent", "^import-#")
    user.click("#locks summary", "Cache.Get")
    user.click("#locks th button", "spread")
    user.reads("#locks summary", "Cache.Put")
    user.reads("#locks details[open]", "Cache.Get")


def endpoints(user: User) -> None:
    user.click("nav a", "CPU by endpoint")
    user.sees("#endpoints td", "GET /quote")
    user.reads("#endpoints .rest", r"^The other 1\.6 s \(8\.0%\).*background threads")


def baseline(user: User) -> None:
    user.reads("#baseline .growth tbody", r"^Shop.Prices.Quote\s+\d+ µs/s\s+4\d\d ms/s\s+\+\d+ ms/s\s*$")


def stretch(user: User) -> None:
    start = user.point(".overview .plot", across=0.5)
    user.browser.mouse("down", *start)
    user.browser.mouse("up", *user.point(".overview .plot", across=0.75))
    for _ in range(2):
        user.reads("#stretch tbody", r"CPU use\s+0\.10 cores\s+0\.(89|90) cores\s+\+0\.(79|80) cores")
        user.reads("#stretch .growth tbody", r"^Shop.Prices.Quote\s+0/s\s+[78]\d\d ms/s")
        user.reads("#timeline .status", r"^Showing (19\.9|20\.0) s to (29\.9|30\.0) s")
        user.reads("#locks .peak", "^peak 3 ms")
        user.reopen()
    user.click("#widen")
    user.expect(f"{find('#stretch')}.offsetHeight", 0)
    user.reads("#locks .peak", "^peak 100 ms")


def theme(user: User) -> None:
    background = "getComputedStyle(document.body).backgroundColor"
    before = user.browser.evaluate(background)
    user.click("#theme")
    user.reopen()
    user.expect(f"{background} !== '{before}'")


def phone(user: User) -> None:
    user.browser.resize(360, 740)
    user.open("#stretch=20000_30000")
    user.expect("innerWidth <= 500 && document.documentElement.scrollWidth <= innerWidth")
    for part in ("#theme", "#process", "#widen", "nav a", ".claim", ".overview .plot"):
        user.sees(part)
    user.click("#locks .jump", "400 ms")
    user.sees("#timeline h2")


STEPS: list[Callable[[User], None]] = [first_screen, keyboard_alone, search, colours, tooltips, processes, maximum_and_back,
                                       wrong_address, sorting, endpoints, baseline, stretch, theme, phone]


def main(program: str, page: str, *chosen: str) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        browser = (Firefox if "firefox" in program else Chromium)(program, Path(profile))
        try:
            browser.resize(1280, 800)
            user = User(browser, Path(page).resolve().as_uri())
            for step in STEPS:
                if chosen and step.__name__ not in chosen:
                    continue
                print(step.__name__, flush=True)
                user.open()
                step(user)
                user.expect("document.body.dataset.error", None)
        finally:
            browser.close()
    print("all passed")


if __name__ == "__main__":
    main(*sys.argv[1:])
