// The table of one board.

import { change, state } from "./address.js";
import { csvLine } from "./documents.js";
import { downloadButtons } from "./downloads.js";
import { badgeLegend, badges, commandBox, html, note, svg } from "./elements.js";
import { brief, duration, figure, SIMULATED } from "./format.js";
import { scale, shapes } from "./scales.js";
import { rankColumn, rankRange, sortableTable, verdictList, wideLine } from "./tables.js";
import { intervalText, scopeText, seriesFigures, seriesLink, withInterval } from "./view.js";

const UNRANKED =
  "Not ranked: the run was reduced, or series failed, are missing or lack this measure. Figures cover only the rest.";
const OWN_METRIC = { hint: "No command reproduces this figure: its measure was given in Python." };

const problemsText = (row) =>
  [row.failed && `${row.failed} failed`, row.missing && `${row.missing} missing`].filter(Boolean).join(", ") || "0";
function memoryText({ memory }) {
  if (memory == null) return "–";
  return memory < 1 ? "under 1 MB" : `${brief(memory)} MB`;
}

function methodDetails(view, row) {
  const weakest = view.file
    ? seriesFigures(view, row)
        .sort((a, b) => view.sign * (a.value - b.value))
        .slice(0, 5)
    : [];
  const facts = Object.entries(row.facts).filter(([, value]) => value);
  const failure = ({ reason, series }) =>
    html(
      "div",
      { class: "failure" },
      html("pre", { class: "bad" }, reason),
      html(
        "p",
        { class: "links" },
        "Failed on",
        series.map((id) => seriesLink(view, id, row, id)),
      ),
    );
  return html(
    "div",
    null,
    commandBox(view.own ? OWN_METRIC : row.command),
    row.failures.map(failure),
    html(
      "dl",
      null,
      facts.map(([name, value]) => [html("dt", null, name), html("dd", null, value)]),
    ),
    weakest.length > 0 &&
      html(
        "p",
        { class: "links" },
        "Weakest series",
        weakest.map(({ id, value }) => seriesLink(view, id, row, `${id} (${figure(value)})`)),
      ),
  );
}

function figureColumn({ id, name, description, standing, sign }, isMain) {
  const { span, dot, rule } = shapes(
    scale([0, standing.chance, ...standing.high, ...standing.mean, ...standing.low], 0.03),
  );
  const bar = (row) =>
    svg(
      "svg",
      { "aria-hidden": "true" },
      rule(standing.chance, "chance"),
      row.low != null && span(row.low, row.high, "interval"),
      row.mean != null && dot(row.mean, "point"),
    );
  const text = (row) => withInterval(standing, row.index);
  return {
    key: id,
    label: name,
    title: description,
    class: isMain ? "main" : "number",
    descending: sign > 0,
    chance: figure(standing.chance),
    value: (row) => standing.mean[row.index],
    cell: (row) => (isMain ? html("div", null, html("span", null, text(row)), bar(row)) : text(row)),
  };
}

function rankingColumns(view) {
  const opener = (row, id, kind, text) =>
    html(
      "button",
      {
        id: `${id}-${row.index}`,
        class: kind,
        "aria-expanded": String(state.open === row.name),
        onclick: () => change({ open: state.open === row.name ? "" : row.name }),
      },
      text,
    );
  const kind = (row) => (row.trivial ? "yardstick" : [row.family, row.supervision].filter(Boolean).join(" · "));
  const problems = (row) => row.failed + row.missing;
  return [
    rankColumn,
    {
      key: "name",
      label: "Method",
      class: "who",
      value: (row) => row.name,
      cell: (row) => [
        opener(row, "method", "method", row.name),
        " ",
        badges(row.marks),
        html("small", null, kind(row)),
      ],
    },
    ...view.columns.map((column, at) => figureColumn(column, at === 0)),
    {
      key: "failures",
      label: "Failures",
      class: "number",
      value: problems,
      cell: (row) => (problems(row) ? opener(row, "failures", "bad", problemsText(row)) : "0"),
    },
    {
      key: "seconds",
      label: "Time",
      class: "number",
      value: (row) => row.seconds,
      cell: (row) => duration(row.seconds),
    },
    view.board.kind === "scores" && {
      key: "memory",
      label: "Memory",
      class: "number",
      value: (row) => row.memory,
      cell: memoryText,
    },
  ].filter(Boolean);
}

function rankingCsv({ board, columns, standing }, rows) {
  const record = (row) => ({
    rank: row.rank,
    best_rank: row.best,
    worst_rank: row.worst,
    detector: row.name,
    marks: row.marks?.join(", "),
    family: row.family,
    supervision: row.supervision,
    ...Object.fromEntries(
      columns.flatMap(({ id, standing: one }) => [
        [id, one.mean[row.index]],
        [`${id}_low`, one.low[row.index]],
        [`${id}_high`, one.high[row.index]],
        [`${id}_chance`, one.chance],
      ]),
    ),
    failed: row.failed,
    missing: row.missing,
    seconds: row.seconds,
    peak_memory_mb: row.memory,
    dataset: board.dataset,
    simulated: board.simulated ? "True" : "False",
    board: board.variant,
    group: standing?.group,
    fold: standing?.fold,
    command: row.command?.line,
  });
  return [Object.keys(record({})), ...rows.map((row) => Object.values(record(row)))].map(csvLine);
}

function rankingDocument(view, rows, columns) {
  const { board } = view;
  const within = (text, range) => (range ? `${text} (${range})` : text);
  // pdflatex's fonts lack these two letters.
  const cell = (text, bold = false) => [text.replaceAll("–", "-").replaceAll(" · ", ", "), bold, ""];
  const line = (row) => [
    cell(within(String(row.rank ?? "-"), rankRange(row))),
    [row.name.replaceAll(" · ", ", "), false, row.marks.join(", ")],
    ...view.columns.map(({ standing }) =>
      cell(within(figure(standing.mean[row.index]), intervalText(standing, row.index)), standing.rank[row.index] === 1),
    ),
    cell(problemsText(row)),
    cell(duration(row.seconds)),
    ...(board.kind === "scores" ? [cell(memoryText(row))] : []),
  ];
  const chance = columns.map((one) => cell(one.key === "name" ? "chance" : (one.chance ?? "")));
  return {
    caption: `${board.simulated ? `${SIMULATED}. ` : ""}${board.dataset}, ${scopeText(view)}. Brackets hold the ranks that the data allow, and 95% intervals.`,
    lines: [columns.map((one) => cell(one.label)), ...rows.map(line), chance],
    notes: [
      ...(view.standing?.verdicts ?? []),
      ...board.notes,
      ...(rows.some((row) => row.rank == null) ? [UNRANKED] : []),
    ],
    csv: rankingCsv(view, rows),
  };
}

function lineKind(row) {
  if (row.rank == null) return "unranked";
  return row.trivial ? "yardstick" : row.best === 1 && "leader";
}

export function ranking(view) {
  const columns = rankingColumns(view);
  const line = (row, cells, above) => [
    row.rank == null && (!above || above.rank != null) && wideLine(columns, "divider", UNRANKED),
    html("tr", { class: lineKind(row) }, cells),
    state.open === row.name && wideLine(columns, "details", methodDetails(view, row)),
  ];
  const chance = html(
    "tr",
    { class: "yardstick" },
    columns.map((one) => html("td", { class: one.class }, one.key === "name" ? "chance" : one.chance)),
  );
  const { sorted, node } = sortableTable(view.rows, columns, "sort", line, [
    !view.rows.length && wideLine(columns, "divider", "No method matches."),
    chance,
  ]);
  const help = note(
    view.name && [html("b", null, `${view.name}: `), `${view.description}. `],
    view.sign < 0 && html("b", null, "Lower is better. "),
    "Under each rank is the range that the data allow, and under each figure its 95% interval. Dashes mark chance. Open a method for its command.",
  );
  return html(
    "section",
    { class: "card", id: "ranking" },
    verdictList([...(view.standing?.verdicts ?? []), ...view.board.notes]),
    html(
      "div",
      { class: "bar" },
      help,
      downloadButtons(`${view.board.id}-${view.id ?? "failures"}`, () => rankingDocument(view, sorted, columns)),
    ),
    node,
    badgeLegend(view.rows.flatMap((row) => row.marks)),
  );
}
