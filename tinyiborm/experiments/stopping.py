"""Ctrl-C and SIGTERM in training: let the round finish if it is about to, and else break in."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

GRACE_SECONDS = 1.5


def _interrupt_again() -> None:
    if sys.platform == "win32":
        _thread.interrupt_main()
    else:  # a real signal also wakes an environment that is asleep
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """The first signal only sets the event. A second, or the end of the grace, interrupts."""
    requested, timer = threading.Event(), threading.Timer(GRACE_SECONDS, _interrupt_again)

    def handle(*_: object) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()
        timer.start()

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield requested
    finally:
        timer.cancel()
        for number, handler in previous.items():
            signal.signal(number, handler)
