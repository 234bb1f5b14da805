description: PageRank against random and geometric sampling, on sets well above the sample's size
datasets:
  vangalen_aml: {path: ../../shared/data/labelled/vangalen_aml.h5ad}
  kang_8donors: {path: ../../shared/data/labelled/kang_8donors.h5ad}
  baron_mouse: {path: ../../shared/data/labelled/baron_mouse.h5ad}
  simulated: {simulate: {cells: 20000, types: 30}}
recipes: [icgs2]
grid:
  sample: [louvain_pagerank, random, geometric]
  sample.size: [250, 500]
seeds: [0, 1]
