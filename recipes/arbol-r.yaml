name: arbol-r
description: ARBOL with the defaults of its R package
extends: arbol
steps:
  tiers: {max_depth: 11}
  normalize: {flavor: glmgampoi}
  reduce: {signal: none, rank: {small_up_to: 500}}
  cluster: {winner: top_bin, patience: 5, quick: false, cluster: {k: 20}}
  refine: {test: wilcoxon, genes: 5, min_share: 0.1, test_root: false}
  taxonomy: {center: mean, metric: euclidean}
