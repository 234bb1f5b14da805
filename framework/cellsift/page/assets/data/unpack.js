// The other half of page/packing.py and page/gene_values.py.

async function inflated(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

export async function unpackJson(packed) {
  return (await inflated(packed)).json();
}

export async function unpackCodes({ width, bytes }) {
  const planes = new Uint8Array(await (await inflated(bytes)).arrayBuffer());
  const codes = new Uint32Array(planes.length / width);
  for (let plane = 0; plane < width; plane++) {
    const start = plane * codes.length;
    for (let index = 0; index < codes.length; index++)
      codes[index] |= planes[start + index] << (8 * plane);
  }
  return codes;
}

export async function unpackNumbers({ low, step, codes: packed }) {
  const codes = await unpackCodes(packed);
  const numbers = new Float64Array(codes.length);
  codes.forEach((code, index) => {
    numbers[index] = code ? low + (code - 1) * step : NaN;
  });
  return numbers;
}

// One gene of a block, in each of the block's cells.
export async function unpackGene(block, position) {
  const [gaps, codes] = await Promise.all([unpackCodes(block.gaps), unpackCodes(block.codes)]);
  const row = block.genes.indexOf(position);
  const start = block.counts.slice(0, row).reduce((total, count) => total + count, 0);
  const values = new Float32Array(block.cells);
  let cell = 0;
  for (let entry = start; entry < start + block.counts[row]; entry++) {
    cell += gaps[entry];
    values[cell] = codes[entry] * block.steps[row];
  }
  return values;
}

// By each gene's position: the fraction of each leaf's cells that detect it, and their mean.
export async function unpackSums({ genes, ...packed }) {
  const [fractions, means] = await Promise.all([packed.fractions, packed.means].map(unpackNumbers));
  const leaves = fractions.length / genes.length;
  const ofGene = (table, row) => table.subarray(row * leaves, (row + 1) * leaves);
  return new Map(
    genes.map((gene, row) => [
      gene,
      { fractions: ofGene(fractions, row), means: ofGene(means, row) },
    ]),
  );
}
