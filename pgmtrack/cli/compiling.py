"""A word on why a first run is slow, said only when numba really compiles."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

NOTICE = "Compiling kernels for this machine, which can take up to a minute. Later runs reuse them and start quickly."


@contextmanager
def compile_notice() -> Iterator[None]:
    gc.disable()  # a tenth of this import would go to looking for garbage
    from numba.core import event

    gc.freeze()  # nor need later searches go through it
    gc.enable()

    class Announcer(event.Listener):
        said = False

        def on_start(self, _: event.Event) -> None:
            if not self.said:
                self.said = True
                print(NOTICE, file=sys.stderr, flush=True)

        def on_end(self, _: event.Event) -> None:
            """Nothing, but a listener must have it."""

    with event.install_listener("numba:compile", Announcer()):
        yield
