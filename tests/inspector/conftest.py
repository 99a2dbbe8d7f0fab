import os
import shutil

import pytest

from ctxmode.inspector import write_page

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def settled(page):
    page.wait_for_selector("body:not([aria-busy])")
    return page


def pick(page, number):
    page.fill("#number", str(number))
    page.press("#number", "Enter")
    settled(page)


def sent(page):
    read = """rows => rows.map(row => ({
        role: row.querySelector("b").textContent,
        content: [...row.querySelectorAll("[data-section]")].map(t => t.textContent).join(""),
    }))"""
    return settled(page).locator("#sent .message").evaluate_all(read)


def is_on_screen(locator):
    return locator.evaluate(
        "n => { const y = n.getBoundingClientRect().top; return y >= 0 && y < innerHeight - 20; }"
    )


# Not for the whole run: while Playwright is open, no other event loop can run in this thread.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        lacking = "chromium is not on PATH; on Debian, install chromium and fonts-noto-cjk"
        (pytest.fail if os.environ.get("CTXMODE_REQUIRE_ALL") == "1" else pytest.skip)(lacking)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a session's page, and fails the test if that errs or asks for another file."""
    page = browser.new_page(viewport={"width": 1200, "height": 900}, offline=True)
    page.set_default_timeout(10_000)
    path, problems = tmp_path / "report.html", []
    page.on("pageerror", problems.append)
    page.on("console", problems.append)
    page.on(
        "request", lambda asked: asked.url.startswith(path.as_uri()) or problems.append(asked.url)
    )

    def show(session):
        write_page(session, path)
        page.goto("about:blank")
        page.goto(path.as_uri())
        return settled(page)

    yield show
    page.close()
    assert not problems
