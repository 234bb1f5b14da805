// Why a group is called what it is.

import { h } from "cellsift/lib/dom.js";
import { geneLinks } from "cellsift/run/genes.js";

export function whyTheName(group) {
  const lines = [
    group.nameIsGiven && "This name was given by hand.",
    !group.isNamed && group.partOf && `The run gave it no name. It is part of ${group.partOf}.`,
    ...prediction(group.type),
    ...group.facts,
  ].filter(Boolean);
  return (
    lines.length > 0 &&
    h(
      "section",
      h("h3", "Its name, and why"),
      lines.map((line) => h("p", line)),
    )
  );
}

function prediction({
  cell_type,
  cell_type_id,
  type_confidence,
  type_genes,
  type_against,
  type_second,
}) {
  if (!cell_type) return [];
  if (cell_type === "unknown") {
    return [
      `No known type fits its markers well enough.${type_second ? ` The closest is ${type_second}.` : ""}`,
    ];
  }
  const notes = [
    cell_type_id,
    type_confidence && `confidence ${type_confidence.toFixed(2)}`,
  ].filter(Boolean);
  const against = (sign) =>
    type_against
      ?.split(" ")
      .filter((gene) => gene.endsWith(sign))
      .map((gene) => gene.slice(0, -1));
  const evidence = (label, genes) =>
    genes?.length > 0 && [h("span.label", label), geneLinks(genes)];
  return [
    [
      "Predicted to be ",
      h("b", cell_type),
      notes.length > 0 && ` (${notes.join(", ")})`,
      ".",
      type_second && ` Next best: ${type_second}.`,
    ],
    evidence("For", type_genes?.split(" ")),
    evidence("Against, as lacking", against("-")),
    evidence("Against, as present", against("+")),
  ];
}
