# Sentences on the numbers that stages give. Under a name, each lower bound has its own text, and the
# first that the number reaches is used. `{chance}` is the probability that log odds stand for.
splits:
  log_odds:
    4.6: The chance that they are distinct types is put at over 99%.
    -4.6: The chance that they are distinct types is put at {chance:.0%}.
    -.inf: The chance that they are distinct types is put at under 1%.
  split_p:
    0.05: >-
      A test against noise neither confirms nor refutes the split (p = {split_p:.2g}). It is strict,
      and misses many real splits of small groups.
    0.001: A test against noise gives p = {split_p:.2g}, before it allows for the number of splits.
    0: A test shows that the split is more than noise (p < 0.001).
  resolution: The split is that of resolution {resolution:.2g}, which the scan of silhouettes chose.
  genes_up: The closest two parts have {genes_up} and {genes_down} genes of their own.

groups:
  stop: "Not split further: {stop}."
  supported:
    1: The data tell it apart from the clusters most like it.
    0: The data do not tell it apart from {nearest}.
  stability: Its stability under resampling is {stability:.2f}, where 1 means that it always comes back whole.
  likely_doublet:
    1: It looks like doublets of {doublet_of}.
  single_sample:
    1: Nearly all its cells come from the sample {top_sample}.

scores:
  phase: Cell-cycle phase
  s_score: S score
  g2m_score: G2/M score
  doublet_score: Doublet score
  doublet: Doublet call
