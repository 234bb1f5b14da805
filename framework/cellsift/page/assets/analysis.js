// The page of `cellsift analyze` and `cellsift compare` starts here.

import { pageData } from "cellsift/data/page.js";
import { unpackJson } from "cellsift/data/unpack.js";
import { h } from "cellsift/lib/dom.js";
import { svgAddress } from "cellsift/lib/files.js";
import { counted, whole } from "cellsift/lib/format.js";
import { banner, hint, notice } from "cellsift/parts/controls.js";
import { saveButtons } from "cellsift/parts/figure.js";
import { packedTable } from "cellsift/parts/table.js";

const { about, sections } = pageData;

function subtitle() {
  const given = Object.entries(about.options).filter(([, value]) => value && value.length !== 0);
  const options = given.map(
    ([name, value]) => `${name.replaceAll("_", " ")}: ${[value].flat().join(", ")}`,
  );
  return [`from ${about.runs.join(" and ")}`, ...options, `seed ${about.seed}`].join(" · ");
}

function link({ step, title, tables }) {
  const found = tables[0]?.significant;
  return h(
    "a",
    { href: `#${step}` },
    title,
    found > 0 && h("span.badge", { title: "significant rows" }, whole(found)),
  );
}

async function drawnFigure({ name, svg }, section) {
  const text = await unpackJson(svg);
  return h(
    "figure",
    h(
      ".heading",
      saveButtons(`${section.step} ${name}`, () => text),
    ),
    h("img", { src: svgAddress(text), alt: `${section.title}: ${name}` }),
  );
}

const drawnTable = (table, step) => packedTable(table, `${step}/${table.name}`);

function foldedTable(table, step) {
  const fold = h(
    "details",
    h("summary", table.title, h("span.hint", ` ${counted(table.total, "row")}`)),
  );
  fold.addEventListener("toggle", () => fold.append(h("", drawnTable(table, step))), {
    once: true,
  });
  return fold;
}

// The first table is the step's answer, and leads if it has findings. The others are folded away.
async function drawnSection(section) {
  const {
    step,
    title,
    summary,
    notices,
    figures,
    tables: [answer, ...others],
    tablesOfCells,
  } = section;
  const parts = [
    await Promise.all(figures.map((each) => drawnFigure(each, section))),
    answer && drawnTable(answer, step),
  ];
  return h(
    "section.finding",
    { id: step },
    h("h2", title),
    h("p.summary", summary),
    notices.map(notice),
    answer?.significant ? parts.toReversed() : parts,
    others.map((table) => foldedTable(table, step)),
    tablesOfCells.map((name) =>
      hint(`${step}/${name}.tsv has a row for each cell. It is not in this page.`),
    ),
  );
}

document.body.append(
  h(
    ".screen",
    banner(about.title, subtitle()),
    h(
      ".analysis",
      h("nav.on-screen", { "aria-label": "Sections" }, sections.map(link)),
      h(
        "main",
        h(".page", about.notices.map(notice), await Promise.all(sections.map(drawnSection))),
      ),
    ),
  ),
);
