# What tables and their columns mean. An analysis's table goes by its stage's name and its own.
columns:
  type: major type
  group_a: the baseline
  group_b: compared with the baseline
  samples_a: samples of group a
  samples_b: samples of group b
  cells_a: cells of group a
  cells_b: cells of group b
  log2fc: log2 fold change; positive is higher in group b
  log2_odds_ratio: positive is higher in group b
  difference: group b minus group a
  ci_low: 95% interval, from
  ci_high: 95% interval, to
  p: not adjusted
  fdr: false discovery rate
  fdr_overall: FDR over all clusters
  p_adjusted: adjusted for multiple tests
  p_by_t: by the t approximation
  rho: Spearman's, from -1 to 1
  share_in: fraction of its cells
  share_out: fraction of other cells
  share_a: fraction of group a's cells
  share_b: fraction of group b's cells
  log2_cpm: mean log2 counts per million
  cpm_type: cells per million of the major type
  cpm_all: cells per million of all cells
  set: the clusters in the PCA
  component: PC number
  loading: weight in the component
  correspondence: from 0 to 2
  bias: positive if A's is part of B's

tables:
  steps:
    title: Steps
    caption: What each step cost. A step inside a recursion is summed over its calls.
    columns: {peak_mb: "memory, in MB", cached: taken from an earlier run}
  samples:
    title: Quality by sample
    caption: Of the cells that have a cluster.
  qc:
    title: Quality control
    caption: For each sample, the limits that were applied, and how many of its cells were kept.
    columns: {cells: before the filter, kept: cells after it, outlying: unlike the other samples}
  guide_genes:
    title: Guide genes
    caption: Each stands for a module of correlated genes. The features are the genes that follow them.
    columns: {correlated_genes: how many follow it, closest: those that follow it best}
  tree_markers:
    title: Markers of each node
    caption: Each node of the tree against all cells, its major type and its siblings.
    columns: {log2fc: log2 fold change; positive is higher in the node}
  splits:
    title: Tests of the splits
    caption: A split is real if it explains more variance than one population would give.
    columns: {squares: variance explained, "null": that of one population}
  unassigned:
    title: Cells that the reference lacks
    caption: Groups of cells that fit no cluster of the reference, with their own markers.
  composition.tests:
    title: Tests of each cluster's proportion
    caption: Each cluster is tested as a proportion of its major type, and of all cells.
    columns:
      denominator: what it is a proportion of
      mean_a: cells per million in group a
      mean_b: cells per million in group b
      descriptive_fisher_p: "pooled cells: no evidence"
      descriptive_fisher_fdr: "pooled cells: no evidence"
      descriptive_fisher_fdr_in_type: "pooled cells: no evidence"
  composition.abundance: {title: Each cluster in each sample}
  cooccurrence.pairs:
    title: Pairs of clusters
    caption: Whether two clusters' proportions rise and fall together across the samples.
    columns: {rho_expected: from proportions alone}
  composition_pca.clinical: {title: Components against clinical variables}
  composition_pca.scores:
    title: Samples' scores
    caption: Each sample's place along each component. Those of the figure come first.
  composition_pca.loadings: {caption: How much each cluster weighs in each component.}
  composition_pca.variance:
    columns: {share: fraction of the variance}
  composition_pca.stability:
    caption: How far each loading moves when one sample is left out.
    columns: {mean: over the refits, sd: over the refits}
  signature.genes: {title: The signature's genes}
  signature.markers:
    title: The markers that it was chosen from
    columns: {log2fc: log2 fold change; positive is higher in the cluster}
  gsea.enrichment:
    columns: {es: positive is towards the top of the ranking, nes: normalised enrichment score}
  pseudobulk.genes: &genes {title: Genes within each cluster}
  pseudobulk.clusters: &tallies
    title: Counts by cluster
    columns: {tested: genes, significant: genes}
  cell_wilcoxon.genes: *genes
  cell_wilcoxon.clusters: *tallies
  hellinger.tests:
    columns: {distance: "Hellinger's, from 0 to 1"}
  pseudotime.moran:
    title: Clusters that follow the order of the samples
    columns: {morans_i: positive if neighbouring samples are alike}
  pseudotime.samples:
    columns: {pseudotime: distance along the tree, parent: the sample before it}
  topics.genes:
    columns: {log2fc: log2 fold change; positive is higher in the topic}
  correspondence.matches: {title: Each cluster's best match in the other run}
  correspondence.pairs:
    title: Every pair of clusters
    columns: {a_to_b: "from A to B, 0 to 1", b_to_a: "from B to A, 0 to 1"}
  correspondence.accuracy: {caption: "How well each run's own clusters are predicted, by cross-validation."}
  matched_composition.tests:
    columns: {percent_a: "% of A's cells", percent_b: "% of B's cells", log2_odds_ratio: positive is higher in B}
  label_entropy.entropy:
    caption: How each cluster's cells scatter over the other run's clusters. 0 bits is not at all.
    columns:
      entropy: bits
      reference_75: bits if 75% keep one label
      reference_50: bits if 50% keep one label
      reference_uniform: bits if none do
