"""Stopping a command on SIGINT, SIGTERM or SIGHUP, by an exception that runs all cleanup.

RDKit installs a SIGINT handler of its own for each substructure search and embedding, discards the
signal and returns a partial result. So SIGINT is blocked in every thread, where no handler can see
it, and one thread takes it with `sigwait`.
"""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_HAS_SIGNAL_MASKS = hasattr(signal, "pthread_sigmask")
_RESEND_SECONDS = 0.2


def block_sigint() -> None:
    """Keep SIGINT from this thread, and from the threads and processes that it starts."""
    if _HAS_SIGNAL_MASKS:
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Raise `KeyboardInterrupt` in the block on a signal, then exit with 128 plus its number.

    Enter this before any library starts a thread, as NumPy does on import. A signal that the
    process was started to ignore, as under nohup, stays ignored.
    """
    if not (_HAS_SIGNAL_MASKS and threading.current_thread() is threading.main_thread()):
        yield
        return
    watcher = _SignalWatcher()
    try:
        with ExitStack() as cleanup:
            watcher.install(cleanup)
            try:
                yield
            finally:
                watcher.is_finished = True
    finally:
        if watcher.signal_number:  # whatever a library has turned the exception into
            raise SystemExit(128 + watcher.signal_number)


class _SignalInterrupt(KeyboardInterrupt):
    """A subclass, as Python kills itself at exit if a plain one ever passed through `exec`."""


class _SignalWatcher:
    """Interrupts the main thread repeatedly, as a finaliser or C callback drops an exception."""

    def __init__(self) -> None:
        self.signal_number = 0
        self.is_finished = False
        self._thread = threading.Thread(target=self._watch, name="dftcal-signals", daemon=True)
        self._closed = threading.Event()
        self._handles_sigint = signal.getsignal(signal.SIGINT) != signal.SIG_IGN
        self._previous_hook = sys.unraisablehook

    def install(self, cleanup: ExitStack) -> None:
        """Install the handlers, and register their removal with `cleanup`."""
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        cleanup.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        cleanup.callback(setattr, sys, "unraisablehook", self._previous_hook)
        sys.unraisablehook = self._report_unraisable
        self._thread.start()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:
                cleanup.callback(signal.signal, number, signal.signal(number, self._handle))
        cleanup.callback(self._close)

    def _handle(self, number: int, _frame: object) -> None:
        if not self.signal_number:
            self.signal_number = number
            self._wake_thread()
        if not (self.is_finished or _is_handling_interrupt()):
            raise _SignalInterrupt

    def _watch(self) -> None:
        while not (self.signal_number or self._closed.is_set()):
            signal.sigwait({signal.SIGINT})
            if self._handles_sigint and not (self.signal_number or self._closed.is_set()):
                self.signal_number = signal.SIGINT
        while not self._closed.is_set():
            # A real signal also wakes a thread that waits on a lock or a pipe.
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
            self._closed.wait(_RESEND_SECONDS)

    def _wake_thread(self) -> None:
        if self._thread.ident and self._thread.is_alive():
            signal.pthread_kill(self._thread.ident, signal.SIGINT)

    def _close(self) -> None:
        self._closed.set()
        self._wake_thread()
        self._thread.join()

    def _report_unraisable(self, details: Any) -> None:
        if not self.signal_number:
            self._previous_hook(details)


def _is_handling_interrupt() -> bool:
    """Return whether the main thread is in cleanup code for a `KeyboardInterrupt`."""
    error = sys.exc_info()[1]
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None
