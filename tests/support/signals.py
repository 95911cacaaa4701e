import contextlib
import signal
import threading


@contextlib.contextmanager
def interrupted_after(seconds):
    """Raises KeyboardInterrupt as Ctrl-C does, by a signal that the test runner leaves alone."""
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    timer = threading.Timer(seconds, signal.pthread_kill, [threading.get_ident(), signal.SIGUSR1])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGUSR1, before)
