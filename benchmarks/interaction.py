"""Times opening boxes, stepping through changes, searching and panning, in an exported file.

Target: under 200 ms from a click or key to the next painted frame, and panning at the screen's
rate. Needs Playwright and Chromium.
"""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from logs import DEMO_LOGS
from playwright.sync_api import Page, sync_playwright

import tb_structview as sv

# Actions come 200 ms apart, at a quick person's pace. Each is timed until a task runs after the
# next frame, by when the page has painted it.
PAINTED = """const timed = async (act) => {
  await new Promise((done) => setTimeout(done, 200));
  const start = performance.now();
  act();
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - start;
};
const press = (key) =>
  document.body.dispatchEvent(new KeyboardEvent('keydown', {key, bubbles: true}));
const times = [];"""
OPEN_BOXES = """for (let count = 0; count < 30; count++) {
  const opener = document.querySelector(count % 3 ? '.group .opener' : '.card .opener')
    ?? document.querySelector('.opener');
  if (!opener) break;
  times.push(await timed(() => opener.dispatchEvent(new MouseEvent('click', {bubbles: true}))));
}"""
STEP_CHANGES = "for (let count = 0; count < 20; count++) times.push(await timed(() => press('n')));"
SEARCH = """const field = document.getElementById('search');
for (const value of ['m', 'ma', 'mat', 'matm', 'matmu', 'matmul', '']) {
  const type = () => Object.assign(field, {value}).dispatchEvent(new Event('input'));
  times.push(await timed(type));
}"""
PAN = """const pane = document.querySelector('.picture');
const mouse = (type, y) =>
  pane.dispatchEvent(new MouseEvent(type, {bubbles: true, view: window, clientX: 600, clientY: y}));
mouse('mousedown', 600);
let last = await new Promise(requestAnimationFrame);
for (let y = 600; y > 240; y -= 3) {
  mouse('mousemove', y);
  const now = await new Promise(requestAnimationFrame);
  times.push(now - last);
  last = now;
}
mouse('mouseup', 240);"""


def report(page: Page, name: str, script: str) -> None:
    """Processor time is the page's main thread's, which a busy machine does not inflate."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    times = page.evaluate(f"async () => {{ {PAINTED} {script}; return times; }}")
    metrics = {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}
    session.detach()
    print(
        f"{name:18} median {statistics.median(times):4.0f} ms, worst {max(times):4.0f} ms, "
        f"mean processor time {1000 * metrics['TaskDuration'] / len(times):3.0f} ms, "
        f"{page.locator('[data-box]').count()} boxes drawn"
    )


def show(page: Page, source: object, path: Path) -> None:
    sv.export_html(source, path)
    page.goto(path.as_uri())
    page.locator("[data-box]").first.wait_for()
    page.wait_for_timeout(1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("a", nargs="?", default=DEMO_LOGS / "resnet_before")
    parser.add_argument("b", nargs="?", default=DEMO_LOGS / "resnet_after")
    args = parser.parse_args()
    a, b = sv.load(args.a), sv.load(args.b)

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        show(page, a, Path(folder, "model.html"))
        report(page, "open a box", OPEN_BOXES)
        report(page, "pan, each frame", PAN)
        report(page, "search, each key", SEARCH)
        show(page, sv.diff(a, b), Path(folder, "diff.html"))
        report(page, "step to a change", STEP_CHANGES)


if __name__ == "__main__":
    main()
