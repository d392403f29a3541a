"""Refreshing a view from a thread, so that a status shows even if the plugin blocks after it."""

import contextvars
import threading
import time
from collections.abc import Callable

INTERVAL = 0.1


class Ticker:
    """Calls `refresh` until stopped. Hold `lock` to touch the view from another thread."""

    def __init__(self, refresh: Callable[[], object] | None) -> None:
        self.lock = threading.RLock()
        self._stopped = threading.Event()
        if refresh is None:
            return
        # The context tells the kernel which cell the thread's output belongs to.
        context = contextvars.copy_context()
        threading.Thread(
            target=context.run, args=(self._run, refresh), name="nbtoolkit-view", daemon=True
        ).start()

    def stop(self) -> None:
        """No refresh runs after this returns."""
        self._stopped.set()
        with self.lock:
            pass

    def _run(self, refresh: Callable[[], object]) -> None:
        pause = INTERVAL
        while not self._stopped.wait(pause):
            started = time.perf_counter()
            with self.lock:
                if not self._stopped.is_set():
                    refresh()
            # Drawing shares the interpreter with the plugin, which should keep most of it.
            pause = min(max(INTERVAL, 2 * (time.perf_counter() - started)), 1.0)
