"""Every benchmark, each in a process of its own. Run it on a machine that is doing nothing else."""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("only", nargs="*", metavar="NAME", help="only these, such as metrics or features")
parser.add_argument("--data", type=Path, metavar="DIR", help="the folder with asd, nab and skab")
for peer in ("aeon", "merlion", "pypots"):
    parser.add_argument(f"--{peer}", metavar="PYTHON", help=f"the Python of an environment with {peer}")
options = parser.parse_args()

with TemporaryDirectory() as folder:
    shad, data = Path(folder) / "shad", options.data
    commands = {
        **{
            name: [name]
            for name in (
                "running",
                "metrics",
                "pate",
                "loading",
                "reading",
                "features",
                "picture",
                "site",
                "live",
                "triage",
            )
        },
        "detectors": ["detectors", shad],
        "study": ["study", shad],
        "large": ["classical", "large"],
        "runs": data and ["classical", "runs", data / "nab", data / "skab"],
        "methods": options.aeon and options.merlion and ["classical", "methods", options.aeon, options.merlion],
        "networks": data and ["networks", data / "asd", *(["--pypots", options.pypots] if options.pypots else [])],
    }
    if unknown := sorted(set(options.only) - set(commands)):
        parser.error(f"there is no benchmark {unknown[0]}; there are: {', '.join(commands)}")
    for name in options.only or commands:
        print(f"\n## {name}", flush=True)
        if not commands[name]:
            print("Not run: it needs --data, or a peer's Python.", flush=True)
            continue
        module, *arguments = commands[name]
        if shad in arguments and not shad.exists():
            subprocess.run(
                [sys.executable, "-m", "shad_datasets", "prepare", "--simulated", "--out", folder], check=True
            )
        subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *arguments], check=True)
