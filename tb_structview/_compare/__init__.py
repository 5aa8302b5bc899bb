"""Fingerprints a model and says what changed between two."""

from tb_structview._compare.canonical.fingerprint import fingerprint
from tb_structview._compare.headline import headline
from tb_structview._compare.modes import compare

__all__ = ["compare", "fingerprint", "headline"]
