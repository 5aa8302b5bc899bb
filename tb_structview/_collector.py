"""Keeps Python's cycle collector from walking a graph's millions of tuples again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Safe to nest, and across threads.

    Only the block that stopped the collector restarts it, so overlapping work in a server cannot
    keep it off for good, and a program that turned it off finds it still off.
    """
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
