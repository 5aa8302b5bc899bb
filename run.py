"""Sets up a checkout and runs it. Needs only Python 3.10+ and Node.js 20+.

python run.py demo [OPTION...]    open the demo logs in TensorBoard
python run.py test [OPTION...]    run every linter, type checker and test; options go to pytest
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
FRONTEND = ROOT / "frontend"
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# Each worker loads TensorFlow or a browser, so more of them cost more than they save.
MOST_TEST_WORKERS = 4


def succeeds(*command: str | Path, cwd: Path = ROOT) -> bool:
    print("$", *command, flush=True)
    return subprocess.run(command, cwd=cwd).returncode == 0


def require(*command: str | Path, cwd: Path = ROOT) -> None:
    if not succeeds(*command, cwd=cwd):
        sys.exit(f"error: this failed: {' '.join(map(str, command))}")


def npm() -> str:
    return shutil.which("npm") or sys.exit("error: install Node.js 20 or later; npm is not on PATH")


def install(requirement: str) -> None:
    """Installs into .venv when the dependencies have changed, and always builds the frontend."""
    manifests = (ROOT / "pyproject.toml").read_bytes() + (
        FRONTEND / "package-lock.json"
    ).read_bytes()
    stamp = (
        ENVIRONMENT / f"installed-{hashlib.sha256(manifests + requirement.encode()).hexdigest()}"
    )
    if stamp.exists() and (FRONTEND / "node_modules").is_dir():
        require(npm(), "run", "build", cwd=FRONTEND)
        return
    npm()
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    require(PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", "--editable", requirement)
    stamp.touch()


def install_browser() -> None:
    """Takes the Chromium on PATH, else Debian's, else Playwright's own."""
    if shutil.which("chromium"):
        return
    if shutil.which("apt-get") and os.geteuid() == 0 and succeeds("apt-get", "update", "-qq"):
        apt_install = ("apt-get", "install", "-qq", "--no-install-recommends")
        if succeeds(*apt_install, "chromium", "fonts-liberation") and succeeds(
            "chromium", "--version"
        ):
            return
    require(PYTHON, "-m", "playwright", "install", "--with-deps", "chromium")


def demo(options: list[str]) -> int:
    install(".")
    try:
        return subprocess.run([PYTHON, "-m", "tb_structview", "demo", *options]).returncode
    except KeyboardInterrupt:
        return 0


def test(options: list[str]) -> int:
    install(".[dev]")
    install_browser()
    workers = str(min(os.cpu_count() or 1, MOST_TEST_WORKERS))
    passed = {
        "ruff check": succeeds(PYTHON, "-m", "ruff", "check"),
        "ruff format": succeeds(PYTHON, "-m", "ruff", "format", "--check"),
        "mypy": succeeds(PYTHON, "-m", "mypy"),
        "Biome": succeeds(npm(), "run", "lint", cwd=FRONTEND),
        "tsc": succeeds(npm(), "run", "typecheck", cwd=FRONTEND),
        "vitest": succeeds(npm(), "test", cwd=FRONTEND),
        "pytest": succeeds(PYTHON, "-m", "pytest", "-n", workers, "--dist=loadfile", *options),
    }
    failed = [check for check, result in passed.items() if not result]
    print(f"Failed: {', '.join(failed)}" if failed else "Every check passed.")
    return 1 if failed else 0


if __name__ == "__main__":
    # pip is told not to compile, so each module is compiled at its first use, and must be kept.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    task = {"demo": demo, "test": test}.get(sys.argv[1] if sys.argv[1:] else "")
    sys.exit(task(sys.argv[2:]) if task else __doc__)
