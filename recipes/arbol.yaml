name: arbol
description: ARBOL (Zheng, Doran, Kimler et al.) - tiered clustering, steady from seed to seed
# The settings are the paper's, but for those marked "ours". docs/arbol.md gives the reasons.
steps:
  quality: {kind: score, use: quality}
  filter: basic                     # drops empty cells, genes and droplets
  tiers:
    recurse:
      min_cells: 50                 # ours: a smaller node is a leaf
      max_depth: 10                 # the deepest tier
    steps:                          # these run afresh on each node's counts
      normalize:
        use: sctransform
        flavor: poisson             # version 1, as in Seurat 3
      select:
        use: residual_variance
        genes: 3000
      reduce:
        use: pca
        components: 50              # computed, for the rule to choose from
        fit_cells: 12000            # ours: a larger node's axes are fitted to a sample
        signal: permutation         # ours: a node with nothing above noise is a leaf
        rank:
          use: top_gains
          share: 0.15               # the top 15% of the drops in variance
          small: none               # ours: the paper has jackstraw, under 500 cells
          small_up_to: 499
      integrate: none               # --set integrate=harmony --batch-key COLUMN
      cluster:
        use: silhouette_scan
        resolutions: 35             # from 0.01
        highest: 1.5
        distance: euclidean         # ours: the signs of components do not matter
        score_cells: 2000           # ours
        winner: plateau             # ours: the coarsest clustering near the best score
        cluster:
          use: louvain
          k: sqrt                   # half the square root of the node's size
      refine:
        use: distinct_genes
        test: binomial
        genes: 5                    # ours: each side needs more than this many
        gene_fraction: 0.005        # ours: and more in deeper data
        min_effect: 1.5             # the log ratio of detection
        min_share: 0.2              # detected in this share of one side
        splits: all                 # ours: not only those into two
        clear_silhouette: 0.2       # ours: a clear gap needs no such genes
        test_root: false            # the noise test alone judges the root
  expression:
    kind: normalize
    use: log_cp10k                  # for everything below
  profile: sums                     # lets `cut` work without the input
  markers: wilcoxon
  taxonomy:
    use: centroid_linkage
    center: median
    metric: correlation
    bootstraps: 0                   # 1000 adds AU support
  annotate:
    use: [tree_markers, rank_score, gene_sets, sample_diversity, confounding, cautions, doublet_flag]
    genes: 2                        # in each name
    rename: false                   # true names clusters after their predicted cell types
  embed:
    use: umap
    nodes: false                    # true gives each split node a UMAP of its own
  write: report                     # --set "write=[report, arbol]" adds the R package's table
