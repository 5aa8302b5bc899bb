"""Remakes the README's picture: the Fold-style demo in the Graphs tab and in the Structure tab.

.venv/bin/python scripts/make_pictures.py
"""

import base64
import re
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

ROOT = Path(__file__).resolve().parents[1]
PICTURE = ROOT / "docs" / "pictures" / "graphs-and-structure.png"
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
        page.frame_locator("iframe").locator("[data-box]").first.wait_for()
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


def main() -> None:
    view = [sys.executable, "-m", "tb_structview", "view", "--port=0", "--no-browser"]
    with (
        subprocess.Popen(
            [*view, "demo_logs/fold_style"], cwd=ROOT, stdout=subprocess.PIPE, text=True
        ) as server,
        sync_playwright() as playwright,
    ):
        try:
            address = re.search(r"http://[^#]+", server.stdout.readline())[0]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            shots = {
                "The Graphs tab": screenshot(browser, address, "graphs"),
                "The same file in the Structure tab": screenshot(browser, address, "structview"),
            }
            PICTURE.parent.mkdir(exist_ok=True)
            PICTURE.write_bytes(side_by_side(browser, shots))
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
