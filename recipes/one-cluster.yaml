name: one-cluster
description: A control for benchmarks - every cell in one cluster
extends: random-labels
steps:
  cluster: {clusters: 1}
