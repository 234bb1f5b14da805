// Saving figures and tables.

import { h } from "cellsift/lib/dom.js";

const PNG_SCALE = 3;
const MOST_PIXELS = 60e6;
const LONGEST_SIDE = 16000;
// As in io/tsv.py: text that a spreadsheet would run as a formula gains an apostrophe.
const FORMULA = /^[=+\-@\t\r']/;
const NOT_IN_XML = /[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]/g;

export function saveTable(name, header, rows) {
  const lines = [header, ...rows].map((row) => `${row.map(asField).join("\t")}\n`);
  download(name, "tsv", new Blob(lines, { type: "text/tab-separated-values" }));
}

export function saveSvg(name, text) {
  download(name, "svg", svgFile(text));
}

export async function savePng(name, text) {
  const image = h("img", { src: svgAddress(text) });
  await image.decode();
  const { width, height } = image;
  const affordable = Math.sqrt(MOST_PIXELS / (width * height));
  const scale = Math.min(PNG_SCALE, affordable, LONGEST_SIDE / Math.max(width, height));
  const canvas = new OffscreenCanvas(Math.round(width * scale), Math.round(height * scale));
  const context = canvas.getContext("2d");
  context.fillStyle = "white";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  download(name, "png", await canvas.convertToBlob());
}

export const svgText = (element) =>
  new XMLSerializer().serializeToString(element).replace(NOT_IN_XML, "");

export const svgAddress = (text) => URL.createObjectURL(svgFile(text));

const svgFile = (text) => new Blob([text], { type: "image/svg+xml" });

function asField(value) {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value !== "string") return Number.isFinite(value) ? String(value) : "";
  const safe = FORMULA.test(value) ? `'${value}` : value;
  return /["\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function download(name, suffix, blob) {
  const words = name.match(/[\p{L}\p{N}]+/gu) ?? ["cellsift"];
  const href = URL.createObjectURL(blob);
  h("a", { href, download: `${words.join("-").slice(0, 80)}.${suffix}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
