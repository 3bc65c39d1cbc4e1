// Standings across data sets. Python wrote every cell, by the code of `compare`.

import { allCleared, chosen, link, select, state } from "./address.js";
import { downloadButtons } from "./downloads.js";
import { badgeLegend, badges, html, note, show, showNotice } from "./elements.js";
import { boardNames, boardsOf, catalog, load } from "./files.js";
import { metricName } from "./format.js";
import { rankColumn, searchBox, searched, sortableTable, updateSearchBox, verdictList, wideLine } from "./tables.js";

const RANKINGS = [
  ["", "All methods"],
  ["causal", "Only those that do not look ahead"],
];

function overallCell([text, bold, marks]) {
  const tuned = marks.includes("t") && html("small", null, badges(["tuned on this data"]));
  return [bold ? html("b", null, text) : text, marks.includes("†") && html("sup", null, "†"), tuned];
}

function overallColumns([heading], sign) {
  const name = (row) => [
    html("b", { class: "method" }, row.name),
    " ",
    badges(row.marks.filter((mark) => mark !== "tuned on this data")),
  ];
  const figures = heading.map(([label], at) => ({
    key: String(at),
    label,
    class: "number",
    descending: label !== "Mean rank" && sign > 0,
    value: (row) => (Number.isNaN(parseFloat(row.cells[at][0])) ? null : parseFloat(row.cells[at][0])),
    cell: (row) => overallCell(row.cells[at]),
  }));
  return [
    rankColumn,
    { key: "name", label: "Method", class: "who", value: (row) => row.name, cell: name },
    ...figures.slice(2),
  ];
}

function overallTable(board, metric, { caption, lines, notes, methods, csv }) {
  const columns = overallColumns(lines, metric.sign);
  const rows = searched(
    methods.map((method, at) => ({ ...method, cells: lines[at + 1] })),
    (row) => row.name,
  );
  const line = (row, cells, above) => [
    row.rank == null &&
      (!above || above.rank != null) &&
      wideLine(columns, "divider", "Not ranked here, as they are not ranked on every data set."),
    html("tr", { class: row.rank == null ? "unranked" : row.best === 1 && "leader" }, cells),
  ];
  const chance = html(
    "tr",
    { class: "yardstick" },
    columns.map((one, at) => html("td", { class: one.class }, lines.at(-1)[at][0])),
  );
  const { sorted, node } = sortableTable(rows, columns, "sort", line, [
    !rows.length && wideLine(columns, "divider", "No method matches."),
    chance,
  ]);
  const onScreen = () => ({
    caption,
    notes,
    lines: [lines[0], ...sorted.map((row) => row.cells), lines.at(-1)],
    csv: [csv, ...sorted.map((row) => row.csv)],
  });
  const help = note(
    html("b", null, `${metricName(metric.key)}: `),
    `${metric.description}. Each data set weighs alike. Under each rank is the range that the data allow. † is not significantly behind the best in its column, and ± is the spread over seeds.`,
  );
  return html(
    "section",
    { class: "card", id: "ranking" },
    verdictList(notes.slice(1)), // the first is the legend of the printed table
    html("div", { class: "bar" }, help, downloadButtons(`${board.id}-${metric.key}`, onScreen)),
    node,
    badgeLegend(rows.flatMap((row) => row.marks)),
  );
}

function boardLinks(title, boards) {
  const links = boards.map((one) => link({ board: one.id }, false, `${one.dataset} (${one.variant})`));
  return boards.length > 0 && html("p", { class: "links" }, title, links);
}

export async function prepareOverall(board) {
  const { setting, metrics } = await load(`${board.id}/about`);
  const keys = metrics.map((one) => one.key);
  const at = keys.indexOf(chosen("metric", "metric", keys, keys[0]));
  const tables = await load(`${board.id}/${at}`);
  const ranked = chosen("ranked", "ranking", Object.keys(tables), "all");
  const alike = boardsOf(null, "detection");
  const own = catalog.boards.filter((one) => one.kind === "scores" && !one.recorded && !board.boards.includes(one.id));
  return () => {
    showNotice(false);
    show("controls", [board.id, at, ranked], () =>
      html(
        "div",
        { class: "controls" },
        searchBox(),
        alike.length > 1 && select("Data sets", "board", boardNames(alike), board.id, () => allCleared("q")),
        keys.length > 1 &&
          select(
            "Measure",
            "metric",
            keys.map((key) => [key, metricName(key)]),
            keys[at],
            () => ({ sort: "" }),
          ),
        tables.causal && select("Ranked", "ranked", RANKINGS, state.ranked),
      ),
    );
    updateSearchBox();
    show("heading", [board.id, at], () =>
      html(
        "div",
        null,
        html("h2", null, `Overall standings by ${metricName(keys[at])}`, html("small", null, setting)),
        boardLinks(
          "From the boards of",
          catalog.boards.filter((one) => board.boards.includes(one.id)),
        ),
        boardLinks("Not counted here:", own),
      ),
    );
    show("content", state, () => overallTable(board, metrics[at], tables[ranked]));
    show("published", null, () => null);
  };
}
