name: arbol-sampled
description: ARBOL on a PageRank sample, with an SVM to place every cell
extends: arbol
steps:
  sample_on: {after: filter, kind: normalize, use: log_cp10k}
  sample: {after: sample_on, use: louvain_pagerank, size: 2500}
  assign: {after: tiers, use: linear_svm}
