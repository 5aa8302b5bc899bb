"""Starts TensorBoard and a browser, and drives the viewer in either of its hosts."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import expect

START_SECONDS = 120
SAVE_SECONDS = 30
# Names a stock Firefox to use in place of Chromium. Playwright drives it over WebDriver BiDi, where
# it makes no double click and reports no download, so `Viewer` sees to both.
FIREFOX = os.environ.get("FIREFOX")
DOWNLOADS = tempfile.TemporaryDirectory() if FIREFOX else None
TAB_FRAME = 'iframe[src*="structview"]'
# TensorBoard spends ten seconds importing TensorFlow if it can, and the tab never needs it.
WITHOUT_TENSORFLOW = (
    "import sys; sys.modules['tensorflow'] = None\n"
    "from tensorboard.main import run_main\n"
    "run_main()"
)


def tab_frame(holder):
    return holder.locator(TAB_FRAME).element_handle().content_frame()


def launch(playwright, firefox_preferences=()):
    if FIREFOX:
        return playwright.firefox.launch(
            channel="moz-firefox",
            executable_path=shutil.which(FIREFOX),
            downloads_path=DOWNLOADS.name,
            firefox_user_prefs={
                "browser.download.alwaysOpenPanel": False,  # It takes the focus.
                **dict(firefox_preferences),
            },
        )
    return playwright.chromium.launch(
        executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
    )


@contextlib.contextmanager
def tensorboard(*flags):
    """Yields the address of a real TensorBoard process."""
    command = [sys.executable, "-c", WITHOUT_TENSORFLOW, "--host=127.0.0.1", "--port=0", *flags]
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        with log.open("w") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output)
        try:
            deadline = time.monotonic() + START_SECONDS
            while not (found := re.search(r"TensorBoard \S+ at (\S+) ", log.read_text())):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield found[1]
        finally:
            process.terminate()
            process.wait()


class Window:
    """A browser window that notes every error of the viewer and every request to the outside."""

    def __init__(self, browser, *origins):
        self.context = browser.new_context(viewport={"width": 1440, "height": 900})
        self.page = self.context.new_page()
        self.faults = []
        allowed = "|".join(re.escape(origin) for origin in ("file:", "blob:", "data:", *origins))
        self.context.route(re.compile(f"^(?!{allowed})"), self._refuse)
        self.page.on("pageerror", lambda error: self._note(error.stack, error.stack))
        self.page.on("console", self._read_console)

    def _refuse(self, route):
        self.faults.append(f"request to {route.request.url}")
        route.abort()

    def _read_console(self, message):
        if message.type == "error":
            self._note(message.text, message.location["url"])

    def _note(self, text, source):
        is_tensorboards_own = "http://" in source and "structview" not in source
        if not is_tensorboards_own:
            self.faults.append(text)

    def take_faults(self):
        faults, self.faults = self.faults, []
        return faults

    def tab(self, address):
        self.page.goto(address)
        return self.viewer_in(self.page)

    def viewer_in(self, holder):
        return Viewer(self.page, tab_frame(holder))

    def file(self, path):
        self.page.goto(path.as_uri())
        return Viewer(self.page, self.page.main_frame)


class SavedFile:
    """Clicks a button, and stands in for Playwright's `Download` of what Firefox then saves."""

    def __init__(self, button):
        folder = Path(DOWNLOADS.name)
        button.click()
        deadline = time.monotonic() + SAVE_SECONDS
        while not (saved := [*folder.glob("*.*")]) or any(
            file.suffix == ".part" or not file.stat().st_size for file in saved
        ):
            assert time.monotonic() < deadline, "nothing was saved"
            button.page.wait_for_timeout(200)
        self.suggested_filename = saved[0].name
        self._path = saved[0].rename(Path(tempfile.mkdtemp(dir=folder), saved[0].name))

    def path(self):
        return self._path

    def save_as(self, path):
        shutil.copy(self._path, path)


class Viewer:
    """Finds things by the words on screen."""

    def __init__(self, page, frame):
        self.page, self.frame = page, frame
        self.find = frame.locator
        self.in_tab = frame is not page.main_frame

    def button(self, name):
        return self.frame.get_by_role("button", name=name, exact=isinstance(name, str))

    def label(self, name):
        return self.frame.get_by_label(name, exact=True)

    def box(self, title, side=0):
        named = self.find("text", has_text=re.compile(f"^{re.escape(title)}( · .*)?$"))
        return self.find(".pane").nth(side).locator("[data-box]").filter(has=named)

    def open_run(self, run):
        self.find(".picker select").first.select_option(label=run)
        expect(self.find(".inspector h2")).to_have_text(run)
        return self

    def compare(self, a, b):
        self.open_run(a).button("Compare").click()
        self.find(".picker select").nth(1).select_option(label=b)
        expect(self.find(".pane-heading")).to_have_text([f"A · {a}", f"B · {b}"])
        return self

    def click(self, box, times=1):
        """Clicks a box on its title, which a frame's contents do not cover."""
        title = box.locator("text").first
        title.click(click_count=1 if FIREFOX else times)
        if FIREFOX and times == 2:
            title.dispatch_event("dblclick")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def settle(self):
        self.frame.evaluate("new Promise(requestAnimationFrame).then(() => {})")

    def bounds(self, box):
        self.settle()
        return box.locator(".outline").bounding_box()

    def download(self, button):
        if FIREFOX:
            return SavedFile(button)
        with self.page.expect_download() as started:
            button.click()
        return started.value

    def export(self, kind):
        self.button("Export ▾").click()
        return self.download(self.button(re.compile(f"^{kind}")))

    def refreshed(self, once_address_holds):
        self.page.wait_for_function("text => location.hash.includes(text)", arg=once_address_holds)
        self.page.reload()
        return Viewer(self.page, tab_frame(self.page)) if self.in_tab else self
