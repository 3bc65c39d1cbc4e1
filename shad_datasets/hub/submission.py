"""Propose results as a pull request on the Hub, and review one."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from glob import escape
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from huggingface_hub import HfApi

from ..data.aliases import Data, Place, as_path
from ..data.atomic_files import slug
from ..data.loading import load_source
from ..data.series import Source
from ..probes.answers import model_label, newest_transcripts
from ..probes.transcripts import Transcript, is_transcript_file
from ..report.answers import report_answers
from ..report.site.build import write_site
from ..report.site.gather import Gathered, bare, gather, transcripts_under
from ..report.terminal import report
from ..results.hashing import digest
from ..results.store import current, read_history
from ..results.tables import own_metrics
from ..running.external_scores import graded_sources
from ..running.specs import as_label, split_specs
from .bundles import files_in, public_key, write_bundle
from .uploads import additions, check_repo_name, describe_files, in_commits, log_in, remote_files, talking_to_hub
from .verification import RejectedError, verify_answers, verify_rows

log = logging.getLogger(__name__)

SUBMISSIONS = "submissions"


def download_results(
    api: HfApi, repo: str, patterns: list[str], revision: str | None = None, but: Iterable[str] = ()
) -> Path:
    """A folder with at least the files that match `patterns` and not `but`."""
    patterns = [*patterns, "README.md"]  # the client warns if nothing matches
    folder = api.snapshot_download(
        repo, repo_type="dataset", revision=revision, allow_patterns=patterns, ignore_patterns=list(but)
    )
    return Path(folder)


def _forms(rows: pd.DataFrame, source: Source) -> dict[str, Source]:
    return {source.fingerprint: source} | graded_sources(rows, source)


def _methods(rows: pd.DataFrame, transcripts: Iterable[Transcript]) -> set[tuple[str, str, str]]:
    """Each one's name, data and protocol: results that share these would replace one another on a board."""
    answers = (one for one in transcripts if one["step"] == "answer")
    models = {(model_label(one), one["data_fingerprint"], f"{one['representation']} {one['level']}") for one in answers}
    return {*zip(rows["detector"], rows["data_fingerprint"], rows["protocol"]), *models}


def _verify(folder: Path, source: Source) -> None:
    """Every row of the folder counts, also one that a later row would hide."""
    rows, transcripts = read_history(folder), transcripts_under(folder)
    if own := own_metrics(rows):
        raise RejectedError("these results", f"their column {own[0]} cannot be recomputed")
    sources = _forms(rows, source)
    verify_rows(rows, sources)
    if len(current(rows)) != len(rows):
        raise RejectedError("these results", "they hold several versions of one method")
    verify_answers(transcripts, sources)


def _tables(gathered: Gathered) -> str:
    results, answers, _ = gathered
    tables = [] if results.empty else [report(bare(results))]
    return "\n\n".join(tables + ([] if answers.empty else [report_answers(answers)]))


def _select(results: Path, source: Source, names: Sequence[str]) -> tuple[pd.DataFrame, list[Transcript]]:
    """The current results of the named methods. Without names, all that are on this data set."""
    history, transcripts = read_history(results), transcripts_under(results)
    if (twice := history.duplicated(["key", "written"])).any():
        first = history[twice].iloc[0]
        raise RejectedError(first["detector"], f"the series {first['series']} occurs twice, in {first['file']}")
    rows = current(history)
    if rows.empty and not transcripts:
        raise FileNotFoundError(f"{results}: it holds no results; `shad run`, `grade` and `probe` write them")
    # Another copy of the same data set stays in, to be rejected for its fingerprint.
    forms = _forms(rows, source)
    rows = rows[(rows["dataset"] == source.name) | rows["data_fingerprint"].isin(forms)]
    transcripts = newest_transcripts(one for one in transcripts if one["dataset"] == source.name)
    if not (present := {*rows["detector"], *(one["settings"]["model"] for one in transcripts)}):
        raise RejectedError(str(results), f"nothing in it is on {source.name}, of fingerprint {source.fingerprint}")
    names = [as_label(name, present) for name in names]
    if absent := sorted(set(names) - present):
        raise ValueError(f"{results}: it has no {absent[0]} on {source.name}; there are: {', '.join(sorted(present))}")
    wanted = set(names) or present
    return rows[rows["detector"].isin(wanted)], [one for one in transcripts if one["settings"]["model"] in wanted]


def _namesakes(bundle: Path) -> list[str]:
    """Patterns for the published files that could hold a name of this bundle. Each method has a folder of its own."""
    patterns = [f"*/{folder.name}/*" for folder in bundle.glob("*/*") if folder.is_dir()]
    if (bundle / "transcripts").is_dir():
        patterns.append("*/transcripts/*.json")  # the path of a transcript outside a bundle does not name its model
    return [*patterns, "baselines/*"]


def _check_unclaimed(bundle: Path, published: Path) -> None:
    taken = _methods(read_history(published), transcripts_under(published))
    if clashes := sorted(taken & _methods(read_history(bundle), transcripts_under(bundle))):
        raise RejectedError(clashes[0][0], "the board has that name already; choose --methods, or give it another")


def _check_results_repo(api: HfApi, repo: str) -> None:
    """The data set's own repository has nearly the same name."""
    with talking_to_hub(f"reading {repo}"):
        found = api.get_paths_info(repo, ["baselines", "results", SUBMISSIONS], repo_type="dataset")
    if not found:
        raise ValueError(f"{repo} holds no results; name the repository that ends in -results")


def _write_checked(rows: pd.DataFrame, transcripts: list[Transcript], bundle: Path, source: Source) -> str:
    """Write a submission, check it as its reviewer will, and return its tables."""
    if rows.empty and not any(one["step"] == "answer" and one["status"] == "ok" for one in transcripts):
        raise RejectedError("these answers", "there is none yet; repeat `shad probe`")
    write_bundle(rows, transcripts, bundle)
    _verify(bundle, source)
    return _tables(gather([bundle], []))


def _content_name(bundle: Path) -> str:
    """The files are named by their content, and so a submission is too."""
    return digest(list(files_in(bundle)))[:10]


def _propose(api: HfApi, repo: str, user: str, bundle: Path, tables: str) -> str:
    """Open the pull request, or complete the one that is open, and return its address."""
    folder = f"{SUBMISSIONS}/{slug(user)}-{_content_name(bundle)}"
    title, files = f"Add {folder}", files_in(bundle, f"{folder}/")
    url, revision = "", None
    for request in api.get_repo_discussions(repo, repo_type="dataset", author=user, discussion_status="open"):
        if request.title == title and request.is_pull_request:
            url, revision = request.url, request.git_reference
            sent = remote_files(api, repo, "dataset", revision)
            files = {name: file for name, file in files.items() if name not in sent}
            break
    for operations in in_commits(additions(files)):
        commit = api.create_commit(
            repo,
            operations,
            commit_message=title,
            commit_description="\n".join(f"    {line}" for line in tables.splitlines()),
            repo_type="dataset",
            revision=revision,
            create_pr=revision is None,
        )
        if revision is None:
            url, revision = commit.pr_url or "", commit.pr_revision
    return url


def submit(
    repo: str | None = None,
    results: Place = "results",
    data: Data = "shad",
    *,
    methods: str | Sequence[str] = (),
    dry_run: bool = False,
) -> str:
    """Check a results folder, and open a pull request with it on the results repository `repo`.

    Args:
        repo: Such as `my-org/shad-results`. A dry run needs none.
        results: The results folder.
        data: The data that the results are on, in any form that `load_source` reads.
        methods: The names of the detectors or models to submit, by default all.
        dry_run: Only check, and contact nobody.

    Returns:
        A report that ends with the pull request's address. Repeated, it completes the one that is open.

    Example:
        >>> data = generate_anomalies(series=2, rows=400)
        >>> rows = run("zscore", data, out="results", workers=0)
        >>> "The check passed" in submit(results="results", data=data, dry_run=True)
        True
    """
    if not dry_run:
        if repo is None:
            raise ValueError("name the results repository, as in ORG/shad-results, or pass --dry-run to only check")
        check_repo_name(repo)
    source = load_source(data)
    names = split_specs(methods) if isinstance(methods, str) else methods
    rows, transcripts = _select(as_path(results), source, names)
    with TemporaryDirectory() as work:
        bundle = Path(work) / "all"
        tables = _write_checked(rows, transcripts, bundle, source)
        if dry_run or repo is None:
            return f"{tables}\n\nThe check passed. A submission would hold {describe_files(files_in(bundle))}."
        api, user = log_in()
        _check_results_repo(api, repo)
        with talking_to_hub(f"reading {repo}"):
            published = download_results(api, repo, _namesakes(bundle))
        # `--methods` cannot tell a model's new representation or level from those that were merged earlier.
        merged = {one["key"] for one in transcripts_under(published)}
        new = [one for one in transcripts if public_key(one) not in merged]
        if 0 < len(new) < len(transcripts):
            bundle = Path(work) / "new"
            tables = _write_checked(rows, new, bundle, source)
        _check_unclaimed(bundle, published)
        with talking_to_hub(f"submitting to {repo}"):
            url = _propose(api, repo, user, bundle, tables)
    return f"{tables}\n\nThe pull request is {url}"


def review(repo: str, number: int, data: Data = "shad") -> str:
    """The maintainer's check of a pull request. It runs nothing from it, and merges nothing.

    Args:
        repo: The results repository.
        number: The pull request's number.
        data: Your own copy of the data, against which every figure is recomputed.

    Returns:
        A report that names the commit that was checked. A bad submission raises a ValueError with the reason.

    Example:
        Logged in to the Hub, with your own organisation in place of `my-org`:

        >>> data = prepare(".", generate_anomalies(series=2, rows=400), name="waves")
        >>> uploaded = publish("my-org", data, parts="results")
        >>> rows = run("zscore", data, out="results", workers=0)
        >>> proposed = submit("my-org/waves-results", "results", data)
        >>> "Every figure was recomputed, and agrees" in review("my-org/waves-results", 1, data)
        True
    """
    check_repo_name(repo)
    source, (api, _), name = load_source(data), log_in(), f"pull request {number}"
    with talking_to_hub(f"reading {name} of {repo}"):
        merged = {commit.commit_id for commit in api.list_repo_commits(repo, repo_type="dataset")}
        commits = [
            one.commit_id for one in api.list_repo_commits(repo, repo_type="dataset", revision=f"refs/pr/{number}")
        ]
        base = next(commit for commit in commits if commit in merged)
        before, after = (remote_files(api, repo, "dataset", commit) for commit in (base, commits[0]))
    if changed := [path for path in before if path not in after or after[path].blob_id != before[path].blob_id]:
        raise RejectedError(name, f"it changes {changed[0]}")
    if not (added := sorted(set(after) - set(before))):
        raise RejectedError(name, "it adds nothing")
    folder = "/".join(added[0].split("/")[:2])
    for path in added:
        inside = path.removeprefix(f"{folder}/")
        checked = is_transcript_file(inside) if inside.startswith("transcripts/") else inside.endswith(".parquet")
        if not (checked and inside != path and folder.startswith(f"{SUBMISSIONS}/")):
            raise RejectedError(name, f"it adds {path}, which is not part of one submission")
    if any(path.startswith(f"{folder}/") for path in before):
        raise RejectedError(name, f"it adds to {folder}, which was merged earlier")
    with talking_to_hub(f"reading {name} of {repo}"):
        proposed = download_results(api, repo, [f"{escape(folder)}/*"], commits[0]) / folder
        # All of them, since this check is the last, and the next publication needs them anyway.
        published = download_results(api, repo, ["results/*", "baselines/*", f"{SUBMISSIONS}/*"])
    if (published / folder).is_dir():
        raise RejectedError(name, f"{folder} is merged already")
    _verify(proposed, source)
    # Whatever else is wrong with these files has to show now, and not at the next publication.
    try:
        with TemporaryDirectory() as work:
            write_site(gathered := gather([proposed], []), Path(work) / "site")
        tables = _tables(gathered)
    except Exception as error:
        raise RejectedError(name, f"no board can be built from it: {type(error).__name__}: {error}") from None
    if not folder.endswith(_content_name(proposed)):
        raise RejectedError(name, "its files are not those that `shad submit` checked; its author should repeat that")
    _check_unclaimed(proposed, published)
    return f"{tables}\n\nEvery figure was recomputed, and agrees. This holds for commit {commits[0]} of {name}."
