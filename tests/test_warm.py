"""Stages that are forked from a server behave as programs of their own do."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from project import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere stages start cold")
SERVER = """
from pathlib import Path
from cdro.runtime.program import start_program
from cdro.runtime.warm import hand_over, serve
start_program()
hand_over(Path(__file__))
if __name__ == "__main__":
    serve(["library"], ["slow"])
"""
SLOW = """
import os, time
while not os.path.exists(os.environ.get("AWAITED", __file__)):
    time.sleep(0.01)
"""
STAGE = "import pipeline, library, os, sys, time\nexec(sys.argv[1])"
WHO = "print(library.IMPORTER != os.getpid(), library.WORD, os.environ.get('WORD'))"
SLEEP = "print(os.getpid(), flush=True); time.sleep(60)"

REPLACED = f"os.execv(sys.executable, [sys.executable, '-c', 'import os, time; {SLEEP}'])"


class Stages:
    """As DVC starts them, in a process group of their own."""

    def __init__(self, folder, group):
        self.folder, self.group = folder, group

    def start(self, code, **variables):
        variables = {"DVC_STAGE": "a", "PYTHONPATH": str(ROOT / "stages")} | variables
        return subprocess.Popen(
            [sys.executable, self.folder / "stage.py", code],
            env=variables | {"PYTHONDONTWRITEBYTECODE": "1"},
            process_group=self.group,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, code, **variables):
        stage = self.start(code, **variables)
        return *stage.communicate(), stage.returncode

    def servers(self):
        found = psutil.process_iter(["cmdline"])
        return [
            own for own in found if str(self.folder / "pipeline.py") in (own.info["cmdline"] or ())
        ]


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@pytest.fixture
def stages(tmp_path):
    """The first stage has run, and started the server."""
    (tmp_path / "pipeline.py").write_text(SERVER)
    (tmp_path / "stage.py").write_text(STAGE)
    (tmp_path / "slow.py").write_text(SLOW)
    (tmp_path / "library.py").write_text("import os\nIMPORTER, WORD = os.getpid(), 'old'")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, process_group=0) as leader:
        stages = Stages(tmp_path, leader.pid)
        assert stages.run(WHO) == ("False old None\n", "", 0)
        assert soon(lambda: stages.run(WHO) == ("True old None\n", "", 0))
        yield stages
        with suppress(ProcessLookupError):
            os.killpg(leader.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("code", "error", "status"),
    [
        ("sys.exit(3)", "", 3),
        ("1 / 0", "ZeroDivisionError: division by zero", 1),
        ("from cdro.core.errors import CdroError; raise CdroError('Bad é.')", "Bad é.", 1),
        ("os.kill(os.getpid(), 9)", "", 137),
    ],
)
def test_a_failure_reaches_dvc_and_the_next_stage_runs(stages, code, error, status):
    _, printed, found = stages.run(code)
    assert (printed.strip().rpartition("\n")[2], found) == (error, status)
    assert ("Traceback" in printed) == ("Zero" in error)
    assert stages.run(WHO)[0] == "True old None\n"


def test_nothing_of_one_stage_is_left_for_the_next(stages):
    stages.run("library.WORD = os.environ['WORD'] = 'left'")
    assert stages.run(WHO)[0] == "True old None\n"


def test_other_code_or_variables_get_no_old_server(stages):
    assert stages.run(WHO, WORD="set")[0] == "False old set\n"
    assert stages.run(WHO, DVC_STAGE="")[0] == "False old None\n"
    (stages.folder / "library.py").write_text("import os\nIMPORTER, WORD = os.getpid(), 'newer'")
    assert stages.run(WHO)[0] == "False newer None\n"


def test_a_stage_does_not_wait_for_a_slow_import_and_later_ones_have_it(stages, tmp_path_factory):
    awaited = tmp_path_factory.mktemp("signal") / "go"

    def imported():
        code = "print(library.IMPORTER != os.getpid(), 'slow' in sys.modules)"
        return stages.start(code, AWAITED=str(awaited)).communicate(timeout=30)[0]

    assert imported() == "False False\n"
    assert soon(lambda: imported() == "True False\n")
    awaited.touch()
    assert soon(lambda: imported() == "True True\n")
    assert soon(lambda: not stages.servers())


def test_a_stage_reads_what_the_user_types(stages):
    stage = stages.start("print(library.IMPORTER != os.getpid(), input())")
    assert stage.communicate("next\n", timeout=30)[0] == "True next\n"


@pytest.mark.parametrize("code", [SLEEP, REPLACED], ids=["itself", "replaced"])
def test_killing_the_program_that_dvc_started_ends_the_work(stages, code):
    with stages.start(code) as stage:
        assert int(stage.stdout.readline()) != stage.pid
        stage.kill()
        stage.communicate(timeout=30)  # which waits for all that hold its output


def test_ctrl_c_lets_the_stage_clean_up(stages):
    with stages.start(f"try: {SLEEP}\nfinally: time.sleep(0.2); print('clean')") as stage:
        stage.stdout.readline()
        os.killpg(stages.group, signal.SIGINT)
        assert (stage.communicate(timeout=30)[0], stage.returncode) == ("clean\n", 1)


@pytest.mark.slow
def test_the_server_outlasts_a_long_stage_and_then_ends(stages):
    assert stages.run("time.sleep(4)")[2] == 0
    assert stages.run(WHO)[0] == "True old None\n"
    assert stages.servers()
    assert soon(lambda: not stages.servers())


def test_what_the_server_imports_starts_nothing_that_a_fork_would_break():
    script = """
import importlib, runpy, threading, torch, cdro.runtime.warm as warm
torch.cuda.is_available = torch.cuda._lazy_init = torch.cuda.device_count = None
warm.serve = lambda first, later: print(len([*map(importlib.import_module, first + later)]) > 0)
runpy.run_path("pipeline.py", run_name="__main__")
print(threading.active_count())
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT / "stages")
    assert printed.split() == [b"True", b"1"]
