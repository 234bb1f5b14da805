description: HOPACH against Leiden, for ordering the guide rounds and for the clusters themselves
datasets:
  pbmc3k: {path: ../../shared/data/labelled/pbmc3k.h5ad}
  baron_mouse: {path: ../../shared/data/labelled/baron_mouse.h5ad}
  pollen2014: {path: ../../shared/data/labelled/pollen2014.h5ad}
  darmanis2015: {path: ../../shared/data/labelled/darmanis2015.h5ad}
  mixology_celseq2_5cl: {path: ../../shared/data/labelled/mixology_celseq2_5cl.h5ad}
recipes:
  icgs2: {recipe: icgs2}
  guides-by-leiden: {recipe: icgs2, set: {select.cluster: leiden}}
  clusters-by-hopach: {recipe: icgs2, set: {cluster: hopach}}
  clusters-by-leiden: {recipe: icgs2, set: {cluster: leiden}}
