"""Run a study's parts in order. Each keeps its work, so repeating the study goes on where it stopped."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from ..data.atomic_files import check_replaceable
from ..data.download import is_url
from ..data.loading import load_source, names_collection
from ..data.series import Source
from ..data.shad.download import RELEASE_URL, release_path
from ..data.shad.reading import are_shad_series
from ..errors import is_refusal
from ..hub.prepare import prepare
from ..hub.submission import submit
from ..hub.uploads import check_repo_name
from ..probes.probing import probe
from ..probes.triage_answers import diagnose_all
from ..report.comparison import compare
from ..report.leaderboard import leaderboard
from .costs import describe_costs
from .detection import study_detection
from .interpretation import write_interpretation
from .page import SIMULATED, Page
from .plan import Plan
from .release_check import release_counts, surprises


class Study:
    """`say` is given each thing that the user should read."""

    def __init__(self, plan: Plan, say: Callable[[str], object]) -> None:
        self.plan, self.say = plan, say
        self.left_out, self.written, self.failed = list(plan.left_out), list[str](), False
        self.verdict = ""  # on the data
        self._methods: list[str] = []  # the detectors and models to submit
        self.preparing = plan.source is not None or (plan.data == "shad" and not Path("shad").exists())
        self._source = None if self.preparing or names_collection(plan.data) else load_source(plan.data)

    def announce(self) -> None:
        """Say what it will cost and what it will leave out. Nothing is downloaded, asked or kept."""
        source, release = self._source, self.plan.source or RELEASE_URL
        if self.preparing or (source is not None and are_shad_series(list(source))):
            downloading = self.preparing and is_url(release) and not release_path(release).exists()
            self.say(describe_costs(self.plan, source, preparing=self.preparing, downloading=downloading))
        else:
            self.say(f"{self.plan.data} is not SHAD, so there is no estimate of the cost.")
        if source is not None and source.simulated:
            self.say(f"{self.plan.data} holds SIMULATED series. For the real ones, start in an empty folder.")
        self._say_left_out()

    def run(self) -> int:
        """The status is 1 if anything failed."""
        plan = self.plan
        # What can be refused now is not left until hours of work are done.
        keys = [model.key() for model in plan.models]
        page = Page(plan.out) if "detection" in plan.parts else None
        if "board" in plan.parts:
            check_replaceable(Path(plan.out) / "site")
        if plan.repo is not None:
            check_repo_name(plan.repo)

        if self.preparing:
            prepare(".", plan.source)
        source = self._source if self._source is not None else load_source(plan.data)
        if is_shad := are_shad_series(list(source)):
            self._check(source, page)
        if page is not None:
            self._detect(source, page)
        if "interpretation" in plan.parts:
            if is_shad:
                self._interpret(source, keys)
            else:
                self.left_out.append("interpretation: its questions are about SHAD's series")
        if "board" in plan.parts:
            with self._or_leave_out("the board"):
                self.written.append(str(leaderboard(plan.results, source, Path(plan.out) / "site", baselines=False)))
        if "submission" in plan.parts:
            with self._or_leave_out("the submission"):
                self._submit(source)

        self.say("\n".join(["", *(f"Wrote {path}" for path in self.written), self.verdict]).rstrip())
        self._say_left_out()
        return int(self.failed)

    def _say_left_out(self) -> None:
        for what in self.left_out:
            self.say(f"Left out: {what}.")

    @contextmanager
    def _or_leave_out(self, what: str) -> Iterator[None]:
        """A refusal, such as a model's spent quota, does not cost the study its other parts."""
        try:
            yield
        except (ValueError, OSError) as error:
            if not is_refusal(error):
                raise
            self.left_out.append(f"{what}: {str(error).rstrip('.')}")
            self.failed = True

    def _check(self, source: Source, page: Page | None) -> None:
        counts = release_counts(source)
        found = surprises(source, counts)
        if source.simulated:
            self.verdict = f"This is not SHAD. {SIMULATED}"
        elif found:
            self.verdict = "This copy DIFFERS from SHAD as published, so its figures may not compare with the paper's."
        else:
            self.verdict = f"This copy has all {len(counts)} of the counts that were published for SHAD."
        details = "".join(f"\n- {sentence}" for sentence in found)
        self.say(f"\n{self.verdict}{details}\n")
        if page is not None:
            page.add_table("The data", counts, f"{self.verdict}\n{details}".strip())

    def _detect(self, source: Source, page: Page) -> None:
        rows, removed = study_detection(self.plan, source, page)
        failed = rows["detector"][rows["status"] == "failed"]
        self._methods += sorted(set(rows["detector"]) - set(failed))
        if rows["vus_pr"].notna().any():
            self.say(str(compare(rows)))
        self.written.append(str(page.save(rows, self._command(source))))
        both = pd.concat([rows, removed])
        if failures := ", ".join(both["detector"][both["status"] == "failed"].unique()):
            self.failed = True
            self.left_out.append(f"the rows of {failures} that failed: `shad list --results` says why")

    def _command(self, source: Source) -> str:
        """The data's place differs between machines, so the page names it by what it is."""
        plan = self.plan
        seeds = str(plan.seeds) if isinstance(plan.seeds, int) else "".join(f"{seed}," for seed in plan.seeds)
        words = ["shad", "study", "--only", "detection", "--data", source.name, "--seeds", seeds]
        words += ["--detectors", ",".join(plan.detectors), "--removal", ",".join(plan.removal) or "none"]
        return shlex.join([*words, "--fold", plan.fold] if plan.fold else words)

    def _interpret(self, source: Source, keys: list[str | None]) -> None:
        plan = self.plan
        diagnose_all(source, out=plan.results, fold=plan.fold)
        for model, key in zip(plan.models, keys):
            with self._or_leave_out(f"what was left to ask {model.name}"):
                for settings in model.probes():
                    self.say(f"Asking {model.name}: {settings['representation']}, level {settings['level']}")
                    probe(source, api_key=key, out=plan.results, **settings)
                if model.settings["fold"] in (None, "frozen"):
                    self._methods.append(model.name)
                elif "submission" in plan.parts:
                    self.left_out.append(f"{model.name}, from the submission: it needs all series, or the frozen fold")
        path, failures = write_interpretation(plan, source)
        self.written.append(str(path))
        if failures:
            self.failed = True
            self.left_out.append(f"{failures:,} answers whose calls failed: repeat the command to ask again")

    def _submit(self, source: Source) -> None:
        plan = self.plan
        if plan.fold == "dev":
            self.left_out.append("the submission: it needs all series, or the frozen fold")
            return
        # With no name, as under `--only submission`, it takes all that the folder holds.
        report = submit(plan.repo, plan.results, source, methods=self._methods, dry_run=plan.repo is None)
        self.say(f"\n{report.splitlines()[-1]}")
        if plan.repo is None:
            self.say("To open it as a pull request on the Hub, repeat the command with --submit ORG/shad-results.")
