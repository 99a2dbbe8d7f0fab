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


# Not for the whole run: while Playwright is open, no other event loop can run in this thread.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("chromium is not on PATH; on Debian, install chromium and fonts-noto-cjk")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a session's page, and fails the test if that errs or asks for another file."""
    page = browser.new_page(viewport={"width": 1200, "height": 900}, offline=True)
    path, problems = tmp_path / "report.html", []
    page.on("pageerror", problems.append)
    page.on("console", problems.append)
    page.on("request", lambda asked: asked.url == path.as_uri() or problems.append(asked.url))

    def show(session):
        write_page(session, path)
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert not problems
