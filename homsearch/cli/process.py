"""What the command line sets up for its whole process: streams, threads and signals."""

import atexit
import gc
import os
import signal
import socket
import sys
import threading
import time
from types import FrameType

from homsearch.runtime.cores import usable_cores

GRACE_SECONDS = 0.4  # How long a stopped command may take to end by itself.


def prepare_streams() -> None:
    for descriptor in range(3):
        try:
            os.fstat(descriptor)
        except OSError:
            # The next file to be opened would get this number, and with it all that libraries print.
            os.open(os.devnull, os.O_RDWR)
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    if sys.stdout:
        # A file's name need not be UTF-8.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # type: ignore[union-attr]


def abandon_output() -> None:
    """After a failure: if standard output takes no more, Python's last flush would report that again."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def prepare_libraries() -> None:
    # torch and numba make a million objects on import. Scanning them, then and at exit, takes over a second.
    gc.set_threshold(100_000)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # Its retry notices would bury our one line.
    if (cores := usable_cores()) != os.process_cpu_count():
        os.environ.setdefault("OMP_NUM_THREADS", str(cores))  # BLAS and torch do not know of the quota.


def _stop(number: int, frame: FrameType | None) -> None:
    sys.unraisablehook = lambda _: None  # Inside one of the compiler's callbacks, this exit is swallowed.
    sys.exit(128 + number)


def _enforce_stop(wakeups: socket.socket, numbers: list[int]) -> None:
    while (number := wakeups.recv(1)[0]) not in numbers:
        pass
    time.sleep(GRACE_SECONDS)
    atexit._run_exitfuncs()  # They remove the temporary files and folders.
    os._exit(128 + number)


def stop_on_signals() -> None:
    """End promptly on Ctrl-C, a kill or a hang-up, and leave nothing temporary behind.

    Python handles a signal only between two statements of the main thread, and waits for the other threads
    before it exits. Compiling a kernel can hold up either for many seconds, so a thread keeps watch.
    """
    known = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in known if signal.getsignal(number) != signal.SIG_IGN]  # As under nohup.
    for number in numbers:
        signal.signal(number, _stop)
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach())
    threading.Thread(target=_enforce_stop, args=(reader, numbers), daemon=True).start()
