"""Remakes the pictures in the README and the docs, from the demo logs.

.venv/bin/python scripts/make_pictures.py
"""

import base64
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

ROOT = Path(__file__).resolve().parents[1]
PICTURES = ROOT / "docs" / "pictures"
# For each file, its halves: the caption, the logs, and the end of the address.
HALVES = {
    "model-and-runs.png": [
        ("A PyTorch model", "torch_transformer", "structview"),
        ("Which edit helped, in a Keras sweep", "sweep", "structview&p.structview.mode=runs"),
    ],
    "graphs-and-structure.png": [
        ("The Graphs tab", "fold_style", "graphs"),
        ("The same file in the Structure tab", "fold_style", "structview"),
    ],
}
WINDOW = {"width": 1100, "height": 950}
BLANK_POINT = (330, 540)
GAP = 24
CAPTION_HEIGHT = 64
# Both tabs move into place after they first draw.
SETTLE_MS = 2500
TIMEOUT_MS = 120_000


def screenshot(browser: Browser, address: str, tab: str) -> bytes:
    page = browser.new_page(viewport=WINDOW)
    page.set_default_timeout(TIMEOUT_MS)
    page.goto(f"{address}#{tab}")
    if tab == "graphs":
        # Closed, the model is one box. This is what its author finds on opening it.
        model = page.locator('tf-graph-scene g.node[data-name="classifier"] > .nodeshape').first
        model.wait_for()
        page.wait_for_timeout(SETTLE_MS)
        model.dblclick(force=True)
        page.wait_for_timeout(SETTLE_MS)
        page.mouse.click(*BLANK_POINT)  # Closes its card.
        page.get_by_text("Fit to screen").first.click()
    else:
        drawn = "text=helped most" if "mode=runs" in tab else "[data-box]"
        page.frame_locator("iframe").locator(drawn).first.wait_for()
    page.wait_for_timeout(SETTLE_MS)
    return page.screenshot()


def side_by_side(browser: Browser, shots: dict[str, bytes]) -> bytes:
    figures = "".join(
        f'<div><div style="line-height: {CAPTION_HEIGHT}px">{caption}</div>'
        f'<img src="data:image/png;base64,{base64.b64encode(shot).decode()}"></div>'
        for caption, shot in shots.items()
    )
    size = {"width": 2 * WINDOW["width"] + GAP, "height": WINDOW["height"] + CAPTION_HEIGHT}
    page = browser.new_page(viewport=size)
    style = f"margin: 0; display: flex; gap: {GAP}px; font: 34px sans-serif; text-align: center"
    page.set_content(f'<body style="{style}; overflow: hidden">{figures}</body>')
    return page.screenshot()


@contextmanager
def served(logs: str) -> Iterator[str]:
    view = [sys.executable, "-m", "tb_structview", "view", "--port=0", "--no-browser"]
    with subprocess.Popen(
        [*view, f"demo_logs/{logs}"], cwd=ROOT, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield re.search(r"http://[^#]+", server.stdout.readline())[0]
        finally:
            server.terminate()


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, halves in HALVES.items():
            shots = {}
            for caption, logs, tab in halves:
                with served(logs) as address:
                    shots[caption] = screenshot(browser, address, tab)
            (PICTURES / name).write_bytes(side_by_side(browser, shots))


if __name__ == "__main__":
    main()
