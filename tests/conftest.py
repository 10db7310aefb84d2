import os
from contextlib import chdir

import pytest
from hypothesis import settings

from cdro.cli.main import main  # which turns telemetry off before a test imports a library

# Tests run three at a time, since many wait. One thread each keeps them from fighting over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.pop("TQDM_DISABLE", None)  # some tests read the progress bars
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _private_caches(tmp_path_factory, worker_id):
    """The workers share one for features, so that each backbone's graph is made once."""
    own = tmp_path_factory.getbasetemp()
    os.environ["CDRO_CACHE"] = str((own if worker_id == "master" else own.parent) / "cache")
    os.environ["DVC_SITE_CACHE_DIR"] = str(tmp_path_factory.mktemp("dvc"))


@pytest.fixture
def no_graph(monkeypatch):
    """For a test that is not about graphs, and would spend most of its time on making one."""
    monkeypatch.setattr("cdro.encoders.fetch.HAS_OPENVINO", False)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """`cdro`, in this process, which has imported the libraries already. Gives what it prints."""

    def run(*words):
        monkeypatch.setattr("sys.argv", ["cdro", *map(str, words)])
        with chdir(tmp_path):
            main()
        return capsys.readouterr().out

    return run


def pytest_collection_modifyitems(items):
    """Long files start first, so that the workers end together."""
    long = (
        "command",
        "words",
        "dvc",
        "backbones",
        "upgrade",
        "cross_fitting",
        "heads",
        "fit",
        "stages",
    )
    turns = {f"test_{name}": turn for turn, name in enumerate(long)}
    items.sort(key=lambda item: turns.get(item.path.stem, len(turns)))
