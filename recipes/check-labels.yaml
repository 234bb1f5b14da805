name: check-labels
description: Test, merge and name the labels that you have - add --set cluster.column=COLUMN
extends: leiden
steps:
  select: {use: excess_variance, genes: 2000}
  cluster: {use: given, column: cluster}
  refine: {after: cluster, use: real_splits}    # specific_genes merges down to cell types
  confidence: {after: refine, kind: refine, use: confidence}
