// The page of one board: its filters, its views, and the papers' figures below it.

import { allCleared, chosen, link, select, state } from "./address.js";
import { boxPlots, byGroup, cost, criticalDifference, headToHead } from "./charts.js";
import { card, commandBox, html, note, show, showNotice, showOnly } from "./elements.js";
import { boardNames, boardsOf } from "./files.js";
import { clockName, distinct, metricName } from "./format.js";
import { loadPaper, publishedTable } from "./published.js";
import { ranking } from "./ranking.js";
import { searchBox, updateSearchBox } from "./tables.js";
import { makeView, scopeText } from "./view.js";

const VIEWS = [
  { key: "", label: "Table", draw: ranking },
  { key: "ranks", label: "Critical difference", draw: criticalDifference, bySeries: true },
  { key: "boxes", label: "Box plots", draw: boxPlots, bySeries: true },
  { key: "groups", label: "By fault group", draw: byGroup },
  { key: "cost", label: "Accuracy against cost", draw: cost },
  { key: "pair", label: "Head to head", draw: headToHead, bySeries: true },
];

function boardControls(view) {
  const { board, standing, clocks } = view;
  const boards = boardsOf(board.dataset, view.task);
  const filter = (label, key, values) => {
    const options = distinct([state[key] || null, ...values]).sort();
    return (
      (state[key] || options.length > 1) &&
      select(label, key, [["", "All"], ...options.map((one) => [one, one])], state[key])
    );
  };
  const ofMethods = (label, key) =>
    filter(
      label,
      key,
      board.methods.map((one) => one[key]),
    );
  // Only choices that leave some series are offered.
  const ofSeries = (label, key, other) =>
    standing &&
    filter(
      label,
      key,
      board.series.filter((one) => !state[other] || one[other] === state[other]).map((one) => one[key]),
    );
  return html(
    "div",
    { class: "controls" },
    searchBox(),
    boards.length > 1 &&
      select(board.kind === "answers" ? "Supervision" : "Protocol", "board", boardNames(boards), board.id, () =>
        allCleared("task", "q"),
      ),
    view.offered.length > 1 &&
      select(
        "Measure",
        "metric",
        view.offered.map((key) => [key, metricName(key)]),
        view.key,
        () => ({ sort: "" }),
      ),
    clocks.length > 1 &&
      select(
        "Label clock",
        "clock",
        clocks.map((one) => [one, clockName(one, clocks)]),
        view.chosenClock,
        () => ({ sort: "" }),
      ),
    ofSeries("Fault group", "group", "fold"),
    ofSeries("Fold", "fold", "group"),
    ofMethods("Supervision", "supervision"),
    ofMethods(board.kind === "answers" ? "Representation" : "Method family", "family"),
  );
}

export async function prepareBoard(entry, task) {
  const [view, paper] = await Promise.all([makeView(entry, task), !entry.simulated && loadPaper(entry.dataset, task)]);
  const views = VIEWS.filter((one) => !one.key || (view.file && (!one.bySeries || view.file.values)));
  const key = chosen(
    "view",
    "view",
    views.map((one) => one.key),
    "",
  );
  const current = views.find((one) => one.key === key);
  return () => {
    const { board, metric, clock, group, fold, family, supervision, order, q } = state;
    const otherClock = view.file && view.clock !== view.chosenClock;
    showNotice(
      entry.simulated,
      otherClock ? [`${view.name} is the same on every clock, or is known only for the main labels.`] : [],
    );
    show("controls", [board, task, metric, clock, group, fold, family, supervision], () => boardControls(view));
    updateSearchBox();
    show("heading", state, () => [
      html(
        "h2",
        null,
        `${entry.dataset}: ${task}${view.name ? ` by ${view.name}` : ""}`,
        html("small", null, scopeText(view)),
        html("small", null, view.board.setting),
      ),
      html(
        "nav",
        { class: "views", "aria-label": "View" },
        views.map((one) => link({ ...state, view: one.key }, one === current, one.label)),
      ),
    ]);
    show("content", { ...state, order: null }, () => current.draw(view));
    show("published", [board, task, metric, key, order, q], () => paper && !key && publishedTable(paper, view.key));
  };
}

const WHY_EMPTY = {
  detection: "The commands run and grade write them.",
  explanation: "Explanation needs data with labels for each metric, and a method that attributes its scores.",
  interpretation: "The five questions are about SHAD's faults. The command probe asks them of a model.",
};

export async function prepareEmptyBoard(dataset, task) {
  const paper = await loadPaper(dataset, task);
  const adding = task === "interpretation" ? "shad diagnose --data shad" : "shad run --detectors shad_paper --seeds 5";
  const advice =
    dataset === "shad"
      ? [
          note("These commands download it and add them:"),
          commandBox({ line: `shad prepare\n${adding}\nshad leaderboard` }),
        ]
      : note(WHY_EMPTY[task]);
  return () => {
    showOnly(card(`${dataset} has no measured rows for ${task} yet`, advice));
    show("published", state, () => paper && publishedTable(paper));
  };
}
