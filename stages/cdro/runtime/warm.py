"""Stages that start warm: each is forked from one process that has imported the libraries.

DVC starts a program for every stage, and importing takes longer than most stages' work. So the first
stage starts a server, and later ones hand it their script and streams, and wait for the exit code.
"""

import gc
import hashlib
import os
import runpy
import signal
import socket
import struct
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from subprocess import DEVNULL, Popen

IDLE = 3  # seconds without a stage, after which the server ends
STARTED = b"+"


def hand_over(server: Path) -> None:
    """Have the `server` script run this stage, and exit. Returns if the stage is to run here.

    That is so outside DVC, and outside Linux, where these libraries do not survive a fork.
    """
    # Without the variable, the programs that a stage starts, such as torchrun's, run where they are.
    under_dvc = os.environ.pop("DVC_STAGE", None)
    if not (
        under_dvc and sys.platform == "linux" and server.parent.samefile(Path(sys.argv[0]).parent)
    ):
        return None
    address = _address(server.parent)
    with socket.socket(socket.AF_UNIX) as link:
        try:
            link.connect(address)
            if not _is_own(link):
                return None
            socket.send_fds(link, [b"\0".join(map(os.fsencode, sys.argv))], [0, 1, 2])
            if link.recv(1) != STARTED:
                return None
        except OSError:
            return _start(server, address)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the stage itself
        os._exit((link.recv(1) or b"\1")[0])


def _address(stages: Path) -> str:
    """A server is used only by stages that would have started just as it did, on the same code."""
    folders = [walked for top in {stages, Path(__file__).parents[1]} for walked in os.walk(top)]
    files = {
        f"{at}/{name}" for at, _, names in folders if "__pycache__" not in at for name in names
    }
    code = sorted((file, os.lstat(file).st_mtime_ns) for file in files)
    limits = Path("/proc/self/limits").read_text(), os.sched_getaffinity(0), os.nice(0)
    place = os.getuid(), os.getpgrp(), Path.cwd(), Path.cwd().stat().st_ino, sys.executable
    state = code, limits, place, sorted(os.environ.items())
    return f"\0cdro-{hashlib.sha256(ascii(state).encode()).hexdigest()}"


def _is_own(link: socket.socket) -> bool:
    """Such an address is no file, and so has no permissions."""
    _, user, _ = struct.unpack("iII", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return bool(user == os.getuid())


def _start(server: Path, address: str) -> None:
    with suppress(OSError), socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        Popen([sys.executable, server], stdin=listener.fileno(), stdout=DEVNULL, stderr=DEVNULL)


def serve(first: Sequence[str], later: Sequence[str]) -> None:
    """Import both lists of modules, and run the stages that connect.

    The first stages need none of the `later` ones, so a fork runs them while those are imported.
    """
    from multiprocessing import get_context

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    (listener := socket.socket(fileno=0)).setblocking(False)  # the other may take a stage first
    for module in first:
        import_module(module)
    imported, tell = os.pipe()
    get_context("fork").Process(target=_accept, args=(listener, imported)).start()
    for module in later:
        import_module(module)
    os.write(tell, STARTED)
    _accept(listener)
    os._exit(0)


def _accept(listener: socket.socket, *until: int) -> None:
    """Take stages until there is something to read in `until`, or for a while none has run."""
    from multiprocessing import active_children, connection, get_context

    while True:
        running = [child.sentinel for child in active_children()]
        ready = connection.wait([listener, *until, *running], IDLE)
        if {*ready} & {*until} or not (ready or running):
            return
        gc.freeze()  # a collection in the fork would copy every page
        with suppress(BlockingIOError), listener.accept()[0] as link:
            get_context("fork").Process(target=_attend, args=(listener, link)).start()


def _attend(listener: socket.socket, link: socket.socket) -> None:
    """Run one stage, which ends if the program that DVC started for it does."""
    from multiprocessing import connection, get_context

    os.dup2(os.open(os.devnull, os.O_RDONLY), listener.fileno())
    if _is_own(link):
        words, streams, *_ = socket.recv_fds(link, 2**16, 3)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        sys.argv = os.fsdecode(words).split("\0")
        link.send(STARTED)
        ended, held = os.pipe()
        os.set_inheritable(held, True)  # unlike the sentinel, it stays open if torchrun takes over
        stage = get_context("fork").Process(target=_run)
        stage.start()
        os.close(held)
        if link in connection.wait([link, ended]):
            stage.terminate()  # which torchrun passes on to its workers
        stage.join()
        code = stage.exitcode or 0
        link.send(bytes([code if code >= 0 else 128 - code]))


def _run() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.stdin = os.fdopen(0)  # for `breakpoint()`
    sys.stdout = os.fdopen(1, "w", buffering=1)  # the old one takes it for a file that can seek
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
    except (Exception, KeyboardInterrupt) as error:
        sys.excepthook(type(error), error, error.__traceback__)
        sys.exit(1)
