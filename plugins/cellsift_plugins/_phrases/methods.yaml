# The methods paragraph. Braces take a stage's parameters, `{batch_key}`, and `{cite}` for its reference.
methods:                        # a sentence for each stage of a step; an empty one goes unmentioned
  score.quality: ""
  filter.basic: Cells and genes without any expression were removed.
  filter.qc: >-
    Cells of poor quality were removed, with limits on counts, detected genes and mitochondrial share
    set for each sample.
  filter.protein_coding: >-
    Only protein-coding genes were kept, less the ribosomal, mitochondrial and immunoglobulin ones.
  filter.fold_variable: Genes that varied little were removed, starting from a threshold of {fold:g}-fold.
  filter.outlier_cells: Cells that expressed few genes were removed.
  filter.singlets: Cells called as doublets were removed.
  normalize.log_cp10k:          # by the scale of the input
    counts: Counts were scaled to {total:,.0f} per cell and log2-transformed, with a pseudocount of 1.
    linear: Values were log2-transformed, with a pseudocount of 1.
    log2: ""
    ln: Values were converted to base 2.
  normalize.sctransform: Counts were normalised by regularised negative-binomial regression (sctransform){cite}.
  normalize.pearson_residuals: Counts were converted to analytic Pearson residuals{cite}.
  sample.all: ""
  sample.random: Clusters were sought in a random sample of up to {size:,} cells.
  sample.geometric: Clusters were sought in a geometric sketch of up to {size:,} cells.
  sample.rare_first: Clusters were sought in a sample of up to {size:,} cells that favoured rare ones.
  sample.pagerank: Clusters were sought in up to {size:,} cells chosen by PageRank.
  sample.louvain_pagerank: >-
    Clusters were sought in up to {size:,} cells chosen by Louvain communities and PageRank{cite}.
  select.all: All remaining genes were used as features.
  select.dispersion: The {genes:,} genes of highest dispersion were used as features.
  select.excess_variance: The genes with the most variance for their mean were used as features.
  select.residual_variance: The {genes:,} genes of highest residual variance were used as features.
  select.guide_genes: >-
    Features were chosen by their correlation with guide genes{cite}, which were found in rounds of
    {cluster}.
  reduce.pca: Principal component analysis was applied, keeping {rank}.
  reduce.snmf: Sparse non-negative matrix factorisation{cite} was applied, with {rank}.
  reduce.nimfa: Sparse non-negative matrix factorisation{cite} was applied with nimfa, with {rank}.
  reduce.nmf: Non-negative matrix factorisation was applied, with {rank}.
  reduce.given: The embedding supplied with the data was used.
  integrate.harmony: Differences between batches ({batch_key}) were removed with Harmony{cite} (theta {theta:g}).
  integrate.harmonypy: >-
    Differences between batches ({batch_key}) were removed with Harmony{cite} (harmonypy, theta {theta:g}).
  score.cell_cycle: Each cell was assigned a cell-cycle phase from S and G2/M gene scores{cite}.
  score.doublets: Cells were scored for their similarity to simulated doublets{cite}.
  cluster.louvain: >-
    Cells were grouped with the Louvain algorithm{cite} on a shared-nearest-neighbour graph
    (resolution {resolution:g}).
  cluster.leiden: >-
    Cells were clustered with the Leiden algorithm{cite} on a shared-nearest-neighbour graph
    (resolution {resolution:g}).
  cluster.hopach: Cells were clustered with HOPACH{cite}.
  cluster.kmeans: Cells were clustered by k-means.
  cluster.top_factor: Each cell was assigned to its largest factor.
  cluster.given: Clusters were taken from the labels in the column “{column}”.
  cluster.random: As a control, cells were given random labels.
  cluster.graph: Cells were clustered with {communities}, on the neighbour graph supplied with the data.
  cluster.silhouette_scan: >-
    Cells were clustered with {cluster}, at one of {resolutions} resolutions chosen by mean silhouette.
  refine.subcluster: Each cluster was divided into small pieces, on genes chosen among its own cells.
  refine.specific_genes: Neighbouring clusters were merged until each had genes specific to it.
  refine.real_splits: >-
    Splits that a single population could explain were undone (family-wise error rate {alpha:g}).
  refine.marker_fitness: >-
    Clusters were kept if they had {min_markers} or more markers with a correlation above {min_rho:g}.
  refine.distinct_genes: >-
    Where a split was tested, each side needed more than {genes} genes of its own ({test} test), or the
    two were merged.
  refine.merge_small: Clusters that were small or came mostly from one sample were merged with the most similar.
  refine.without_doublets: Any cluster that was mostly doublets was dissolved.
  refine.confidence: ""
  tree.on_off: >-
    These were joined into a tree, by their distance and by the genes that are on in one group and off in
    the other, with less weight on noncoding genes and on those of sex, the cell cycle, interferon and
    stress. The tree was cut into cell types where a logistic model gave better than even odds that two
    groups are distinct types, provided that at least one such split had genes clearly on and off.
  assign.discriminant: All cells were then assigned by linear discriminant analysis.
  assign.linear_svm: >-
    All cells were then assigned by a linear support vector machine trained on the clusters' centroids.
  assign.nearest_centroid: All cells were then assigned to the centroid with which they correlated best.
  markers.markerfinder: >-
    Marker genes were found with MarkerFinder{cite} (up to {top} per cluster, correlation above {min_rho:g}).
  markers.wilcoxon: Marker genes were found by Wilcoxon rank-sum tests of each cluster against all other cells.
  markers.effect_size: >-
    Marker genes were found by Welch's t-test of each cluster against all other cells, and ranked by
    effect size.
  markers.elevated: Marker genes were those high in a cluster and low in many of the others.
  taxonomy.centroid_linkage: >-
    A taxonomy was built by complete linkage of the clusters' {center} profiles ({metric} distance).
  annotate.gene_sets: Cell types were predicted from the presence and absence of known marker genes.
  annotate.rank_score: Clusters were named after their most specific markers.
  annotate.stability: The clusters' stability was measured by reclustering {resamples} random subsets of the cells.
  annotate.label_support: Each cluster was tested against those most similar to it.
  annotate.doublet_flag: Clusters that resembled a blend of two others were flagged as likely doublets.
  annotate.cautions: ""
  annotate.confounding: ""
  annotate.sample_diversity: ""
  annotate.tree_markers: ""
  embed.umap: Cells were visualised by UMAP{cite} ({k} neighbours, minimum distance {min_dist:g}).

parts:                          # a stage that is a parameter of another
  rank.fixed: "{k} components"
  rank.tracy_widom: a number of components set by a Tracy-Widom test
  rank.top_gains: the components up to the last large drop in variance
  rank.jackstraw: the components that passed a JackStraw test
  rank.permutation: the components with more variance than in permuted data
  cluster.hopach: HOPACH clustering{cite}
  cluster.louvain: the Louvain algorithm{cite}
  cluster.leiden: the Leiden algorithm{cite}
  cluster.kmeans: k-means

leaves_a_column:                # without which it found nothing to work on, and goes unmentioned
  annotate.gene_sets: cell_type
  annotate.sample_diversity: simpson
  annotate.stability: stability
  score.cell_cycle: phase

references:
  score.cell_cycle: Tirosh et al. (2016). Science 352, 189.
  score.doublets: Wolock, Lopez and Klein (2019). Cell Systems 8, 281.
  recipe.icgs2: &icgs2 >-
    Venkatasubramanian et al. (2020). Resolving single-cell heterogeneity from hundreds of thousands
    of cells through sequential hybrid clustering and NMF. Bioinformatics.
  recipe.arbol: &arbol >-
    Zheng, Doran, Kimler et al. Concerted changes in the pediatric single-cell intestinal ecosystem
    before and after anti-TNF blockade. github.com/jo-m-lab/ARBOL.
  recurse: *arbol
  sample.louvain_pagerank: *icgs2
  select.guide_genes: *icgs2
  markers.markerfinder: *icgs2
  normalize.sctransform: Hafemeister and Satija (2019). Genome Biology 20, 296.
  normalize.pearson_residuals: Lause, Berens and Kobak (2021). Genome Biology 22, 258.
  reduce.snmf: &snmf Kim and Park (2007). Bioinformatics 23, 1495.
  reduce.nimfa: *snmf
  integrate.harmony: &harmony Korsunsky et al. (2019). Nature Methods 16, 1289.
  integrate.harmonypy: *harmony
  cluster.hopach: van der Laan and Pollard (2003). Journal of Statistical Planning and Inference 117, 275.
  cluster.louvain: Blondel et al. (2008). Journal of Statistical Mechanics, P10008.
  cluster.leiden: Traag, Waltman and van Eck (2019). Scientific Reports 9, 5233.
  embed.umap: McInnes, Healy and Melville (2018). arXiv:1802.03426.
