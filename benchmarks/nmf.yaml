description: Sparse NMF against plain NMF
datasets:
  pbmc3k: {path: ../../shared/data/labelled/pbmc3k.h5ad}
  baron_mouse: {path: ../../shared/data/labelled/baron_mouse.h5ad}
  pollen2014: {path: ../../shared/data/labelled/pollen2014.h5ad}
  darmanis2015: {path: ../../shared/data/labelled/darmanis2015.h5ad}
  mixology_celseq2_5cl: {path: ../../shared/data/labelled/mixology_celseq2_5cl.h5ad}
recipes: [icgs2]
grid:
  reduce: [snmf, nmf]
