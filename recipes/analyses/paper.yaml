name: paper
description: The cohort analyses as the ARBOL paper ran them. Several of its p-values are optimistic
extends: cohort
steps:
  signature:
    component: 2
    end: negative
  expression: cell_wilcoxon         # cells stand in for replicates
  hellinger:
    unit: cell
  pseudotime:
    denominator: chosen
    test: circular                  # a z test, on a graph made from the same abundances
    neighbors: 25
