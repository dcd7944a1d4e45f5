"""Works the API's page as a user would: api_user.py chromium|firefox-esr URL TOKEN"""
import sys
import tempfile
from pathlib import Path

from browsers import Chromium, Firefox
from page_user import User


def enter_token(user: User, token: str) -> None:
    user.click("#token")
    for key in [*token, "Enter"]:
        user.browser.press(key)


def work_the_page(user: User, token: str) -> None:
    browser = user.browser
    browser.navigate(user.url)
    user.sees("#token")
    enter_token(user, "wrong")
    user.reads("#message", "not the token")
    enter_token(user, token)
    user.reads(".finding.ongoing", "GoNorth")
    user.expect("location.href", f"^{user.url}$")
    user.click("button", "Stacks")
    user.reads("#result pre", "(?i)deadlock")
    browser.evaluate("document.getElementById('policy').value = 'declared'")
    user.click("#start")
    user.reads("#message", "declared is running")
    user.click("button", "Report")
    user.sees("#result iframe")
    user.expect("document.querySelector('iframe').contentDocument", None)  # it has another origin
    if isinstance(browser, Firefox):
        browser.call("SwitchToFrame", id=0)
        user.reads(".claim", "GoNorth")
        user.click("nav a:last-child")
        user.expect("location.hash", "^#.")


def main(program: str, url: str, token: str) -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        browser = (Firefox if "firefox" in program else Chromium)(program, Path(profile))
        try:
            browser.resize(1280, 800)
            work_the_page(User(browser, url), token)
        finally:
            browser.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
