"""Real Chromium for the tests of pages. Import both fixtures: `from browser import chromium, visit`."""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import Error, expect, sync_playwright

PHONE = {"width": 375, "height": 700}
DESKTOP = {"width": 1280, "height": 800}
MARKUP = "</script><img src=x onerror=\"document.title='run'\"><b>$\\x$ & _"


def installed_chromium():
    """Without one, Playwright looks for its own."""
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@pytest.fixture(scope="module")
def chromium():
    # Playwright's driver is a build of Node.js, which needs the system's libraries.
    driver = subprocess.run([sys.executable, "-m", "playwright", "--version"], capture_output=True, text=True)
    if driver.returncode:
        pytest.skip(f"Playwright cannot start: {driver.stderr.strip()}")
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=installed_chromium())
        except Error as error:
            cause = error.message.splitlines()[0]
            pytest.skip(f"Chromium is missing or cannot start. Run `playwright install --with-deps chromium`. {cause}")
        if not draws_text(browser):
            pytest.skip("Chromium finds no font. Install one, such as DejaVu.")
        yield browser


def draws_text(browser):
    try:
        with browser.new_page() as page:
            page.set_content("<span>words</span>")
            return page.evaluate("document.querySelector('span').offsetHeight") > 0
    except Error:  # Without any font, the tab can crash.
        return False


def check_page(page):
    """What holds of every page in every state: it fits the window, ran no user's text, and passes axe."""
    page.wait_for_function("() => [...document.images].every(image => image.complete)")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.title() != "run"
    found = Axe().run(page)
    assert not found.violations_count, found.generate_report()


def saved_rows(page):
    with page.expect_download() as saving:
        page.get_by_role("button", name="Save as CSV").click()
    with open(saving.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def visit(chromium):
    """Opens a file or an address in a new tab and checks it. Any error, or request to elsewhere, fails the test."""
    problems = []
    context = chromium.new_context()
    expect.set_options(timeout=30_000)

    def open_page(place, window=PHONE, check=True):
        address = place if "://" in str(place) else Path(place).resolve().as_uri()
        own = ("data:", "blob:", "/".join(address.split("/")[:3]) + "/")
        page = context.new_page()
        page.set_viewport_size(window)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        page.goto(address)
        if check:
            check_page(page)
        return page

    open_page.problems = problems
    yield open_page
    context.close()
    assert not problems, problems


if __name__ == "__main__" and not installed_chromium():  # `make test` runs this.
    subprocess.run([sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"])
