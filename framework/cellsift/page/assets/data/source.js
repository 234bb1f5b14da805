// Where a run's data come from: the page itself, as in report.html, or the server.

import { pageData } from "cellsift/data/page.js";
import { get, post } from "cellsift/data/server.js";
import { unpackCodes, unpackGene, unpackSums } from "cellsift/data/unpack.js";

const packed = {
  isServed: false,
  geneCount: pageData.genes?.flatMap((block) => block.genes).length,
  part: async (name) => pageData[name],
  sums: () => (packed.allSums ??= unpackSums(pageData.sums)),

  async gene({ name, position }) {
    const block = pageData.genes.find(({ genes }) => genes.includes(position));
    if (block) return unpackGene(block, position);
    const isAbsent = pageData.detected && !(await unpackCodes(pageData.detected))[position];
    if (isAbsent) throw new Error(`No cell detects ${name}.`);
    throw new Error(`This page has no room for ${name}. cellsift view shows every gene.`);
  },
};

const served = {
  isServed: true,
  part: (name) => get(`run/${name}`),
  sums: async (genes, revision) => unpackSums(await post("run/sums", { genes, revision })),
  gene: async ({ position }) => unpackGene(await get(`run/gene/${position}`), position),
};

export const source = pageData.overview ? packed : served;
