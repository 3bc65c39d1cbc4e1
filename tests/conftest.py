import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest
from scripted_model import scripted_server
from support import need

_SCRATCH = Path(tempfile.mkdtemp(prefix="shad-tests-"))
# Set before the libraries load, and inherited by every process that a test starts.
os.environ.update(
    HF_HUB_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    RAY_USAGE_STATS_ENABLED="0",
    SHAD_MIRROR="offline://tests",  # no test may reach a data set's real host
    NO_PROXY="127.0.0.1,localhost",
    OMP_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
    HF_HOME=str(_SCRATCH / "huggingface"),
    PYTHONPATH=os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])),
)


def pytest_unconfigure():
    shutil.rmtree(_SCRATCH, ignore_errors=True)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHAD_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    need(folder.is_dir(), "needs the real data in ../shared")
    return folder


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """A simulated release: two nominal series, one with legacy names, and one of each fault group."""
    from shad_datasets.data.simulate import simulate

    return simulate(tmp_path_factory.mktemp("simulated") / "release", 11)


@pytest.fixture(scope="session")
def prepared(release, tmp_path_factory):
    from shad_datasets import prepare

    return prepare(tmp_path_factory.mktemp("prepared"), release)


@pytest.fixture
def small_release(release, tmp_path):
    """A copy to damage: one nominal and one anomalous series."""
    for name in ("Dataset/Nominal/1773251393.csv", "Dataset/Single Disk/1773343796.csv", "Annotations/1773343796.xml"):
        (tmp_path / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(release / name, tmp_path / "copy" / name)
    return tmp_path / "copy"


@pytest.fixture
def server():
    """A chat server on loopback that answers as it is told."""
    with scripted_server() as server:
        yield server


def _connect_to_loopback_only(address, *arguments, connect=socket.create_connection, **options):
    if address[0] != "127.0.0.1":
        pytest.fail(f"the client tried to reach {address[0]}")
    return connect(address, *arguments, **options)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A stand-in for the Hub on loopback, at which the real client is logged in."""
    import huggingface_hub
    from stand_in_hub import TOKEN, Hub

    with Hub() as hub:
        settings = {"ENDPOINT": hub.url, "HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_XET": True}
        settings |= {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_TOKEN_PATH": str(tmp_path / "no-token")}
        # The client made this from its endpoint when it was imported.
        settings["HUGGINGFACE_CO_URL_TEMPLATE"] = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        for name, value in settings.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        monkeypatch.setattr(socket, "create_connection", _connect_to_loopback_only)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        yield hub
