description: The auto recipe over three seeds, at its threshold and either side of it
datasets:
  labelled: {path: "../../shared/data/labelled/*.h5ad"}
recipes:
  auto: {recipe: auto, set: {states.min_cells: 1000000}}  # the states below do not bear on the scores
grid:
  types.refine.min_share: [0.0015, 0.002, 0.0025, 0.003]
seeds: [0, 1, 2]
metrics: [ari, stability]
