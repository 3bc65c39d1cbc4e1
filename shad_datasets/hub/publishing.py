"""Publish a data set, the `evaluate` modules, the results and the leaderboard."""

from __future__ import annotations

import hashlib
import logging
import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args

from huggingface_hub import HfApi, SpaceCard, constants

from ..data.aliases import Place, Places, as_path
from ..data.atomic_files import read_manifest, slug
from ..data.formats.options import as_words
from ..data.formats.prepared import is_prepared
from ..data.loading import is_shad, load_source
from ..data.series import Source
from ..report.site.build import write_site
from ..report.site.gather import Gathered, as_list, bare, gather, transcripts_under
from ..results.hashing import digest
from ..results.recorded import recorded_folder
from ..results.store import current, read_history
from .bundles import files_in, write_bundle
from .cards import check_card, check_card_on_hub, load_dataset_card
from .preview import with_preview
from .records import benchmark_record, method_records
from .standalone import evaluate_modules, standalone_module
from .submission import SUBMISSIONS, download_results
from .uploads import Files, Repository, Upload, check_repo_name, content_of, holds, log_in, remote_files, talking_to_hub

log = logging.getLogger(__name__)

Part = Literal["dataset", "metrics", "results", "leaderboard"]
PARTS = get_args(Part)

_NOTICE = """\
SHAD is the work of Roberto Stanzione, Jules Barbe, Magali Parrino, Jérémie Fourmann and Paul Boniol,
at Scality and Inria. Its source is https://github.com/scality/shad.

It is licensed under the GNU Affero General Public License, version 3 only, and so is this copy. The licence is at
https://www.gnu.org/licenses/agpl-3.0.txt. There is no warranty.

This is a changed version, made with shad-datasets: the series were converted, and labels on a second clock were added.
"""
_SIMULATED_NOTICE = "\n> **SIMULATED.** No figure on this data says anything about a method's quality.\n"
_RESULTS_CARD = """---
tags: [time-series, anomaly-detection, benchmark]
viewer: false
---

# Results on {dataset}
{simulated}
The rows behind the Space `{dataset}-leaderboard`. `results/` holds the maintainer's and `submissions/` those from pull
requests, both with raw scores. `baselines/` holds those recorded with `shad-datasets`, on other data sets.
Anything here that derives from the data keeps its licence and credit, which its card gives.

To add a method, run it with `shad run`, then `shad submit {dataset}-results`.
"""


def _check_name(name: str, source: Source, shad: bool) -> None:
    if source.simulated and "shad" in name.lower() and "simulated" not in name.lower():
        raise ValueError(f"this data is simulated, and is never published as {name}; pass --name shad-simulated")
    if name.lower() == "shad" and not shad:
        raise ValueError("this data is not SHAD, so it needs another --name")


def _dataset(repo: str, folder: Path, source: Source, public: bool, benchmark: bool) -> Repository:
    """Only what `shad prepare` wrote, whatever else has been put beside it."""
    if not (names := read_manifest(folder).get("files")):
        raise ValueError(f"{folder}: it has lost the list of its files; run `shad prepare` again")
    files: Files = {name: folder / name for name in names}
    if absent := [name for name in names if not (folder / name).is_file()]:
        raise FileNotFoundError(f"{folder / absent[0]}: it is missing; run `shad prepare` again")
    card = load_dataset_card(folder / "README.md")
    if public and not (card.data.get("license") or source.simulated):
        raise ValueError(f"{folder / 'README.md'}: add the data's `license` and credit before it goes public")
    card.text = re.sub(
        r'load_dataset\("shad"(.*?)(  # after `shad prepare`.*)?$', rf'load_dataset("{repo}"\1', card.text, flags=re.M
    )
    has_minutes = any(name.startswith("minutes/") for name in names)
    minutes_url = f"{constants.ENDPOINT}/datasets/{repo}/viewer/minutes" if has_minutes else None
    card.text = with_preview(card.text, source, minutes_url)
    files["README.md"] = str(card).encode()
    if benchmark:
        files["eval.yaml"] = benchmark_record(repo.partition("/")[2], source)
    folders = tuple({f"{name.partition('/')[0]}/" for name in names if "/" in name})
    return Repository(repo, "dataset", files | _credit(source), folders)


def _credit(source: Source) -> Files:
    return {"NOTICE": _NOTICE.encode()} if source.name == "shad" else {}


def _stage_results(folders: Sequence[Place], source: Source, bundle: Path) -> None:
    """Rows on any other data stay here: they may be private, or simulated."""
    fingerprint = source.fingerprint
    for folder in map(as_path, folders):
        rows, transcripts = current(read_history(folder)), transcripts_under(folder)
        if rows.empty and not transcripts:
            raise FileNotFoundError(f"{folder}: it holds no results")
        own = rows[rows["data_fingerprint"] == fingerprint]
        answers = [one for one in transcripts if one["data_fingerprint"] == fingerprint]
        if left := len(rows) + len(transcripts) - len(own) - len(answers):
            log.info("Note: %d results in %s are on other data, and are not published", left, folder)
        write_bundle(own, answers, bundle)


def _gather(repo: str, api: HfApi | None, bundle: Path, source: Source) -> Gathered:
    """The board also shows what earlier uploads and merged submissions left on the Hub."""
    folders = []
    if api is not None:
        with talking_to_hub(f"reading {repo}"):
            if api.repo_exists(repo, repo_type="dataset"):
                at_hand = files_in(bundle / "transcripts", "results/transcripts/")
                earlier = download_results(api, repo, ["results/*", f"{SUBMISSIONS}/*"], but=at_hand)
                folders = [*sorted(earlier.glob(f"{SUBMISSIONS}/*")), *earlier.glob("results")]
    if bundle.exists():
        folders.append(bundle)
    return gather(folders, [source], recorded_folder())


def _results(repo: str, bundle: Path, gathered: Gathered, source: Source, method_repos: bool) -> list[Repository]:
    notice = _SIMULATED_NOTICE if source.simulated else ""
    files: Files = {"README.md": _RESULTS_CARD.format(dataset=repo, simulated=notice).encode()}
    files |= files_in(bundle, "results/") | files_in(recorded_folder(), "baselines/", "*.parquet")
    url, methods = f"{constants.ENDPOINT}/spaces/{repo}-leaderboard", []
    records = {} if source.simulated else method_records(repo, url, source, bare(gathered.results), gathered.answers)
    for method, record in records.items():
        name = slug(method) if slug(method) == method else f"{slug(method)}-{digest(method)[:6]}"
        files[f".eval_results/{name}.yaml"] = record
        card = f"---\ntags: [time-series, anomaly-detection]\n---\n\nThe figures of one method on `{repo}`.\n"
        own: Files = {"README.md": card.encode(), f".eval_results/{repo.partition('/')[2]}.yaml": record}
        methods.append(Repository(f"{repo}-method-{name}", "model", own))
    results = Repository(f"{repo}-results", "dataset", files, (".eval_results/", "baselines/"))
    return [results, *(methods if method_repos else ())]


def _check_history(api: HfApi, space: str) -> None:
    """Opening a private Space also opens all its earlier commits."""
    with talking_to_hub(f"reading {space}"):
        private = api.repo_exists(space, repo_type="space") and api.repo_info(space, repo_type="space").private
        commits = api.list_repo_commits(space, repo_type="space") if private else []
        held = any(
            "data/series/" in name for one in commits for name in remote_files(api, space, "space", one.commit_id)
        )
    if held:
        raise PermissionError(
            f"{space}: its history holds private series; publish the dataset too, or delete that Space first"
        )


def _for_site(gathered: Gathered, api: HfApi | None, dataset: Repository, public: bool) -> Gathered:
    """Where the data set is not being uploaded. The explorer is an exact copy of it, and must give away no more."""
    tables = {name: file for name, file in dataset.files.items() if name.endswith(".parquet")}
    if api is not None and holds(api, Repository(dataset.id, dataset.kind, tables), public):
        return gathered
    if api is not None and public:
        _check_history(api, f"{dataset.id}-leaderboard")
    where = f"{dataset.id} holds this data{' in public' if public else ''}"
    log.warning("Note: the site has no explorer unless %s; add dataset to --only for one", where)
    return gathered._replace(sources={})


def _leaderboard(repo: str, site: Path, source: Source) -> Repository:
    """The site takes several commits, so each build has a folder of its own, and the card says which one is shown."""
    files = files_in(site)
    card = SpaceCard(content_of(files.pop("README.md")).decode())
    build = digest({name: hashlib.sha256(content_of(file)).hexdigest() for name, file in files.items()})
    card.data["app_file"] = f"site/{build}/index.html"
    files = {f"site/{build}/{name}": file for name, file in files.items()} | {"README.md": str(card).encode()}
    # Any page outside that folder is the Hub's sample, or an earlier site.
    return Repository(repo, "space", files | _credit(source), ("site/", "data/", "index.html", "style.css"))


def publish(
    namespace: str,
    data: Place = "shad",
    results: Places | None = None,
    *,
    name: str | None = None,
    parts: Part | Sequence[Part] = PARTS,
    public: bool = False,
    overwrite: bool = False,
    method_repos: bool = False,
    benchmark: bool = False,
    dry_run: bool = False,
) -> list[str]:
    """Upload a prepared folder with its `results` under a user's or organisation's `namespace`.

    Args:
        namespace: A user or an organisation on the Hub.
        data: A folder that `prepare` wrote.
        results: One or more results folders. Only what is on this data leaves the machine.
        name: The data set's name on the Hub, by default that of its folder.
        parts: Some of `dataset`, `results`, `leaderboard` and `metrics`, which is the `evaluate` modules.
        public: Open the repositories once all are uploaded. They are private otherwise.
        overwrite: Replace files on the Hub that differ. Without it, none changes.
        method_repos: Also make a model repository for each method's evaluation record.
        benchmark: Also upload `eval.yaml`, which the Hub refuses until it lists `shad-datasets` as a framework.
        dry_run: Build and check everything, and contact nobody.

    Returns:
        A line for each repository.

    Example:
        >>> data = prepare(".", generate_anomalies(series=2, rows=400), name="waves")
        >>> publish("my-org", data, parts="dataset", dry_run=True)
        ['would upload ...my-org/waves...']
    """
    folder, wanted = as_path(data), set(as_words(parts))
    if unknown := sorted(wanted - set(PARTS)):
        raise ValueError(f"unknown part {unknown[0]!r}; there are: {', '.join(PARTS)}")
    if "/" in namespace:
        raise ValueError(f"give only the user or organisation, not {namespace}; --name names the data set")
    repo = f"{namespace}/{name or folder.resolve().name}"
    check_repo_name(repo)
    source = None
    if wanted != {"metrics"}:
        if not is_prepared(folder):
            raise FileNotFoundError(f"{folder}: it is no prepared data set; `shad prepare` writes one")
        source = load_source(folder)
        _check_name(repo.partition("/")[2], source, is_shad(folder))
        if benchmark and source.simulated:
            raise ValueError("this data is simulated, and is never declared a benchmark; omit --benchmark")
    api = None if dry_run else log_in()[0]

    with TemporaryDirectory() as work:
        repositories: dict[str, list[Repository]] = {"metrics": []}
        for module in evaluate_modules():
            id = f"{namespace}/{module.name}"
            repositories["metrics"].append(Repository(id, "space", {**standalone_module(module, id)}))
        if source:
            repositories["dataset"] = [_dataset(repo, folder, source, public, benchmark)]
        if source and {"results", "leaderboard"} & wanted:
            bundle, site = Path(work) / "results", Path(work) / "site"
            _stage_results(as_list(results), source, bundle)
            gathered = _gather(f"{repo}-results", api, bundle, source)
            repositories["results"] = _results(repo, bundle, gathered, source, method_repos)
            if "leaderboard" in wanted:
                if "dataset" not in wanted:
                    gathered = _for_site(gathered, api, repositories["dataset"][0], public)
                write_site(gathered, site)
                repositories["leaderboard"] = [_leaderboard(f"{repo}-leaderboard", site, source)]
        chosen = list(chain.from_iterable(repositories[part] for part in PARTS if part in wanted))
        for repository in chosen:
            check_card(repository)
            if api is not None:
                check_card_on_hub(repository)
        if api is None:
            return [f"would upload {repository}" for repository in chosen]
        uploads = [Upload(api, repository, public, overwrite) for repository in chosen]
        lines = [f"{'uploaded' if upload.send() else 'unchanged'} {upload.repository}" for upload in uploads]
        for upload in uploads:
            upload.open_up()
        return lines
