"""The README and the manual do what they say: every block of bash or Python runs, and every link leads somewhere.

A page's blocks run in order, in a folder of its own. On the line before a block, `<!-- not run: REASON -->` leaves
it out, and `<!-- file: NAME -->` saves it under that name.
One page alone: `pytest -n0 tests/test_manual.py -k live.md`.

A page finds these, all small and generated:

- `shad/` and the `evaluate` modules, as `shad prepare` writes them, and the release as `shad-main.zip`;
- the folders in `PUBLIC`, which stand in for those public data sets, with the series `omi-1` and `omi-2`;
- `metrics.csv` (labelled), `today.csv` and `last_hour.csv`, in which `db` is at fault, `healthy.csv`, `last_week.csv`
  and `calls.csv`. Their metrics are `web.latency`, `web.cpu` and `web.requests`, and the same for `cart` and `db`;
- `my_module.py` with `MyDetector`;
- on loopback, SHAD's download, a Hub, and a language model at `$ENDPOINT`, called `$MODEL`.

A tutorial starts in an empty folder, as a newcomer does, and downloads the real `asd` and `skab` from loopback.
`SHAD_MANUAL_PYTHON` names another environment's interpreter to run the pages with, such as one that has the wheel.
"""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from manual_pages import ROOT, blocks, broken_links, script
from scripted_model import scripted_server
from stand_in_hub import TOKEN, Hub
from support import need, waves, with_fault
from test_collections import host, publish, upstream_files  # noqa: F401

from shad_datasets import Series, Source, Task, prepare
from shad_datasets.data.formats.faults import fault_task
from shad_datasets.data.shad.download import RELEASE_URL
from shad_datasets.data.simulate import simulate

PAGES = {path.relative_to(ROOT).as_posix(): path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}
QUICK = ("README.md", "docs/metrics.md")  # the others run only in the full check
PUBLIC = ("asd", "skab", "smd-2", "nab", "cloud-monitoring", "jumpstarter-2", "petshop", "petshop-steady", "nezha")
SERVICES = ("web", "cart", "db")
NAMES = tuple(f"{service}.{metric}" for service in SERVICES for metric in ("latency", "cpu", "requests"))
CALLS = (("web", "cart"), ("cart", "db"))


def telemetry(start, rows, fault=slice(0)):
    """Five-minute rows of three services. In a fault the database is short of CPU, and all three are slow."""
    times = pd.date_range(start, periods=rows, freq="5min", name="timestamp")
    noise = np.random.default_rng(rows).normal(size=(rows, len(NAMES)))
    frame = pd.DataFrame(np.tile([50.0, 30.0, 200.0], 3) * (1 + 0.03 * noise), times, NAMES)
    frame.loc[times[fault], ["web.latency", "cart.latency", "db.latency", "db.cpu"]] *= 3
    return frame.round(2).assign(label=times.isin(times[fault]).astype(int))


def write_tables(folder):
    telemetry("2026-03-05", 1000, slice(800, 830)).to_csv(folder / "metrics.csv")
    unlabelled = {
        "healthy.csv": telemetry("2026-03-02", 2016),
        "last_week.csv": telemetry("2026-03-02", 2016),
        "today.csv": telemetry("2026-03-09", 288, slice(100, 130)),
        "last_hour.csv": telemetry("2026-03-09", 12, slice(2, 6)),
    }
    for name, frame in unlabelled.items():
        frame.drop(columns="label").to_csv(folder / name)
    pd.DataFrame(CALLS, columns=["caller", "callee"]).to_csv(folder / "calls.csv", index=False)


def public_task(name, number):
    seed, id = 10 * PUBLIC.index(name) + number, f"omi-{number}"
    if not name.startswith(("petshop", "nezha")):
        test = replace(with_fault(waves(1000, seed), slice(780, 820), 2, seed), id=id)
        return Task([Series(id, waves(800, seed + 5))], [test])
    values = telemetry("2026-03-09", 100 + seed, slice(-5, None))[list(NAMES)].to_numpy()
    system = {"names": NAMES, "components": tuple(np.repeat(SERVICES, 3).tolist()), "calls": CALLS}
    about = {"alert": "web.latency", "group": "latency", "fold": ("tuning", "evaluation")[number - 1]}
    return fault_task(Series(id, values[:-5], **system), Series(id, values[-5:], **system, **about), "db")


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    folder, release = tmp_path_factory.mktemp("manual"), tmp_path_factory.mktemp("manual-release")
    simulate(release / "shad-main", 13)
    for group in (release / "shad-main/Dataset").iterdir():
        if group.name not in ("Nominal", "Single Disk", "Single Server"):
            shutil.rmtree(group)
    shutil.make_archive(folder / "shad-main", "zip", release)
    prepare(folder, release / "shad-main")
    for name in PUBLIC:
        prepare(folder, Source(name, [public_task(name, 1), public_task(name, 2)]))
    write_tables(folder)
    (folder / "my_module.py").write_text("from support import Distance as MyDetector\n", encoding="utf-8")
    return folder


@pytest.fixture
def reader(host, stand_ins):  # noqa: F811
    """Runs a page's text in the working folder, and returns the finished process."""
    host.files[RELEASE_URL.removeprefix("https:/")] = (stand_ins / "shad-main.zip").read_bytes()
    python = os.environ.get("SHAD_MANUAL_PYTHON", sys.executable)
    with Hub() as hub, scripted_server() as model:
        environment = {name: value for name, value in os.environ.items() if name != "HF_HUB_OFFLINE"} | {
            "PATH": os.pathsep.join([str(Path(python).parent), os.environ["PATH"]]),
            "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")]) if python == sys.executable else "",
            "HF_ENDPOINT": hub.url,
            "HF_TOKEN": TOKEN,
            "HF_HOME": str(Path("huggingface").resolve()),
            "HF_HUB_DISABLE_XET": "1",
            "PIP_NO_INDEX": "1",
            "ENDPOINT": model.url,
            "MODEL": "scripted",
        }
        # The mirror forwards nothing, so a page that names a real address fails and reaches nobody.
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
            environment[name] = os.environ["SHAD_MIRROR"]
        environment["no_proxy"] = environment["NO_PROXY"]

        def read(text):
            Path("page.py").write_text(script(text), encoding="utf-8")
            pipes = {"input": "", "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            return subprocess.run([python, "-u", "page.py"], env=environment, text=True, timeout=900, **pipes)

        yield read


@pytest.mark.parametrize("name", [name for name, path in PAGES.items() if script(path.read_text(encoding="utf-8"))])
def test_a_page_runs(name, request):
    need(name in QUICK or find_spec("torch"), "runs in the full check, which has every extra")
    text, reader = PAGES[name].read_text(encoding="utf-8"), request.getfixturevalue("reader")
    if not name.startswith("docs/tutorials/"):
        shutil.copytree(request.getfixturevalue("stand_ins"), ".", dirs_exist_ok=True)
    else:
        for data in ("asd", "skab"):
            if data in script(text):
                real = request.getfixturevalue("shared") / "data"
                publish(request.getfixturevalue("host"), data, upstream_files(data, real))
    finished = reader(text)
    print(finished.stdout)
    assert finished.returncode == 0, f"{name} failed; the line numbers of page.py are the page's"


@pytest.mark.parametrize("block", ["```bash\nfalse\ntrue\n```", "```bash\nfalse | cat\n```", "```python\n1 / 0\n```"])
def test_a_broken_block_fails_unless_it_is_marked(block):
    Path("page.py").write_text(script(f"# Title\n\n{block}\n"))
    finished = subprocess.run([sys.executable, "page.py"], capture_output=True, text=True)
    assert (finished.returncode, 'page.py", line 4' in finished.stderr) == (1, True)
    assert script(f"<!-- not run: it is broken -->\n{block}\n") == ""


def test_few_blocks_are_not_run():
    found = [block for path in PAGES.values() for block in blocks(path.read_text(encoding="utf-8"))]
    code = [block for block in found if block.language in ("python", "bash", "sh")]
    assert sum(block.mark == "not run" for block in code) <= len(code) / 5


def test_links_lead_somewhere():
    pages = {*PAGES.values(), *ROOT.glob("*.md"), *ROOT.glob("baselines/*.md"), *ROOT.glob("metrics/*/*.md")}
    broken = [f"{page.relative_to(ROOT)}: {link}" for page in sorted(pages) for link in broken_links(page)]
    assert not broken, "\n".join(broken)


def test_a_broken_link_is_found():
    Path("a.md").write_text("# One `two`, three\n[a](#one-two-three) [b](#four) [c](b.md) [d](https://example.org/x)")
    assert broken_links(Path("a.md")) == ["#four", "b.md"]
