// A table that sorts, filters and saves. It draws only the first rows until more are asked for.

import { unpackJson } from "cellsift/data/unpack.js";
import { h, keptFilled } from "cellsift/lib/dom.js";
import { saveTable } from "cellsift/lib/files.js";
import { rounded, whole } from "cellsift/lib/format.js";
import { printing } from "cellsift/lib/printing.js";
import { awaited, computed, signal } from "cellsift/lib/signals.js";
import { button, hint } from "cellsift/parts/controls.js";

const MORE_ROWS = 200;
const PRINTED_ROWS = 60;
const COLLATOR = new Intl.Collator("en", { numeric: true });

// A column has a `name`, and may have a `title`, a `meaning`, a way to `show` a value, or be `hidden`.
// `isMarked` picks rows out by their number.
export function table({
  title,
  name = title,
  caption,
  columns,
  rows,
  firstRows = 12,
  isMarked,
  filters,
}) {
  const query = signal("");
  const sorting = signal(null);
  const asked = signal(firstRows);
  const limit = computed(() => Math.max(asked.value, printing.value ? PRINTED_ROWS : 0));
  const visible = columns
    .map((column, index) => ({ ...column, index }))
    .filter((column) => !column.hidden);
  const marked = new Set(rows.filter((_, index) => isMarked?.(index)));
  const listed = computed(() => sorted(matching(rows, query.value), sorting.value));
  const look = ({ index }) =>
    rows.some((row) => typeof row[index] === "number") ? "number" : "text";
  const looks = new Map(visible.map((column) => [column, look(column)]));

  function heading(column) {
    const direction = () =>
      sorting.value?.index === column.index ? sorting.value.direction : null;
    const sort = () => {
      sorting.value = {
        index: column.index,
        direction: direction() === "ascending" ? "descending" : "ascending",
      };
    };
    return h(
      `th.${looks.get(column)}`,
      { "aria-sort": direction },
      h("button", { type: "button", onclick: sort }, column.title ?? column.name),
      column.meaning && h("small", column.meaning),
    );
  }

  function line(row) {
    const cell = (column) => h(`td.${looks.get(column)}`, shown(row[column.index], column));
    return h(marked.has(row) ? "tr.marked" : "tr", visible.map(cell));
  }

  function footer() {
    const count = listed.value.length;
    if (count <= limit.value) return count === 0 && hint("No rows.");
    const showMore = () => (asked.value += MORE_ROWS);
    return hint(
      `${whole(limit.value)} of ${whole(count)} rows `,
      button("Show more", showMore, { look: "quiet.on-screen" }),
    );
  }

  const save = () =>
    saveTable(
      name,
      columns.map((column) => column.name),
      listed.value,
    );
  const oninput = (event) => (query.value = event.target.value);
  return h(
    "section.table",
    h(
      ".heading",
      h("h3", title),
      (filters ?? rows.length > firstRows) &&
        h("input.on-screen", {
          type: "search",
          placeholder: "Filter",
          "aria-label": `Filter ${title}`,
          oninput,
        }),
      h(
        ".saving.on-screen",
        button("TSV", save, { look: "quiet", "aria-label": `Save ${name} as TSV` }),
      ),
    ),
    caption && hint(caption),
    h(
      ".rows",
      h(
        "table",
        h("thead", h("tr", visible.map(heading))),
        keptFilled(h("tbody"), () => listed.value.slice(0, limit.value).map(line)),
      ),
    ),
    footer,
  );
}

const unpacked = new WeakMap();

export function rowsOf(packed) {
  if (!unpacked.has(packed)) {
    const rows = awaited(() => unpackJson(packed.rows));
    unpacked.set(packed, rows);
  }
  return unpacked.get(packed);
}

// One that page/tables.py has packed.
export function packedTable(packed, name = packed.name) {
  const { title, significant, count, total } = packed;
  const rows = rowsOf(packed);
  const columns = packed.columns.map((each, index) => ({
    name: each,
    meaning: packed.meanings[index],
  }));
  const caption =
    [
      packed.caption,
      significant === 0 && "No row is significant.",
      significant > 0 &&
        `Significant rows come first, and are marked: ${whole(significant)} of ${whole(total)}.`,
      count < total &&
        `The page holds ${whole(count)} of the ${whole(total)} rows. ${name}.tsv has all.`,
    ]
      .filter(Boolean)
      .join(" ") || null;
  const firstRows = Math.min(Math.max(significant ?? 0, 12), 50);
  const isMarked = (index) => index < significant;
  return () =>
    rows.value && table({ title, name, caption, columns, rows: rows.value, firstRows, isMarked });
}

function shown(value, column) {
  if (value == null || Number.isNaN(value)) return "";
  if (column.show) return column.show(value);
  if (typeof value === "boolean") return value ? "yes" : "no";
  return typeof value === "number" ? rounded(value) : String(value);
}

function matching(rows, query) {
  const wanted = query.trim().toLowerCase();
  const fits = (value) => typeof value === "string" && value.toLowerCase().includes(wanted);
  return wanted ? rows.filter((row) => row.some(fits)) : rows;
}

// Missing values come last either way.
function sorted(rows, sorting) {
  if (!sorting) return rows;
  const sign = sorting.direction === "ascending" ? 1 : -1;
  return rows.toSorted((first, second) => {
    const [a, b] = [first[sorting.index], second[sorting.index]];
    if (a == null || b == null) return (a == null) - (b == null);
    return sign * (typeof a === "number" && typeof b === "number" ? a - b : COLLATOR.compare(a, b));
  });
}
