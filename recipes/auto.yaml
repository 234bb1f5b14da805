name: auto
description: One tree of the cells, cut at broad groups, types and states - the recommended recipe
steps:
  quality: {kind: score, use: quality}
  filter: basic                     # drops empty cells, genes and droplets
  normalize: log_cp10k
  sample: rare_first                # the tree is built on at most 8,000 cells, rare ones first
  select: {use: excess_variance, genes: 1000, max_genes: 2500}
  reduce: {use: pca, scale: true, rank: permutation, spare: 5, favour_identity: true}
  integrate: {use: harmony, skip_if_missing: true}    # with --batch-key, unless integrate=none
  score: [cell_cycle, doublets]     # they remove no cell
  cluster:                          # a few large groups
    use: louvain
    metric: cosine
    max_k_fraction: 0.1
    resolution: 0.3
    starts: 1
    iterations: 2
  refine: subcluster                # each is cut into small pieces, on genes of its own
  tree: on_off                      # joins the pieces, and names the levels
  doublets: {kind: refine, use: without_doublets}     # so that doublets found no type
  assign: discriminant
  confidence: {kind: refine, use: confidence}
  profile: sums
  markers: effect_size
  annotate:
    use: [gene_sets, sample_diversity, confounding, cautions, stability]
    resamples: 0                    # 10 adds each cluster's stability under resampling
  embed: umap
  write: report
