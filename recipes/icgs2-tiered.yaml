name: icgs2-tiered
description: ICGS2 run again inside each cluster that it finds
steps:
  filter: basic
  coding:
    kind: filter
    use: protein_coding
  tiers:
    recurse:
      min_cells: 200                # in fewer cells, chance correlations pass for modules
      max_depth: 2                  # the deepest tier
    steps:                          # as in icgs2
      normalize: log_cp10k
      genes: {kind: filter, use: fold_variable}
      sample: {use: louvain_pagerank, size: 2500}
      select: guide_genes
      reduce: snmf
      integrate: none
      cluster: top_factor
      refine: marker_fitness
      assign: linear_svm
  expression: {kind: normalize, use: log_cp10k}
  markers: markerfinder
  annotate: [gene_sets, sample_diversity]
  embed: umap
  write: report
