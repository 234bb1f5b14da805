name: random-labels
description: A control for benchmarks - ten clusters drawn at random
extends: leiden
steps:
  select: {genes: 2}
  reduce: {rank: 2}
  cluster: {use: random, clusters: 10}
  markers: none
  annotate: none
  embed: none
  write: none
