"""Builds the frontend and the demo logs into the package. The metadata is in pyproject.toml."""

import shutil
import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

ROOT = Path(__file__).resolve().parent


def build_frontend() -> None:
    in_source_archive = (ROOT / "PKG-INFO").exists()
    if in_source_archive and (ROOT / "tb_structview" / "_static").is_dir():
        return
    npm = shutil.which("npm")
    if npm is None:
        raise SystemExit(
            "error: building tb-structview from a checkout needs Node.js 20 or later, with npm on "
            "PATH; a wheel or source archive needs neither"
        )
    # --include=dev keeps the bundler where NODE_ENV is "production".
    for arguments in (["ci", "--include=dev", "--no-audit", "--no-fund"], ["run", "build"]):
        if subprocess.run([npm, *arguments], cwd=ROOT / "frontend").returncode:
            raise SystemExit(f"error: `npm {' '.join(arguments)}` failed in frontend/")


class BuildPackage(build_py):
    def run(self) -> None:
        build_frontend()
        package = Path(self.build_lib) / "tb_structview"
        # An earlier build's files would otherwise end up in the wheel.
        shutil.rmtree(package, ignore_errors=True)
        super().run()
        if not self.editable_mode:
            shutil.copytree(ROOT / "demo_logs", package / "_demo_logs")


class BuildSourceArchive(sdist):
    def run(self) -> None:
        build_frontend()
        super().run()


setup(cmdclass={"build_py": BuildPackage, "sdist": BuildSourceArchive})
