"""Keeps Python's cycle collector from walking a graph's millions of tuples again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_OBJECTS = 100_000  # Fewer are walked within a few milliseconds.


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
        # This makes every object old at once. The next collection would walk each new one twice.
        if gc.get_count()[0] > _MANY_OBJECTS and not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
        gc.enable()
