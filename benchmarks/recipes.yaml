description: Every stock recipe against scanpy, scranpy and Seurat. PEERS is a Python that has the first two.
datasets:
  labelled: {path: "../../shared/data/labelled/*.h5ad"}
recipes: [auto, icgs2, icgs2-tiered, arbol, arbol-r, arbol-sampled, leiden, one-cluster, random-labels]
outside:
  scanpy: {command: "$PEERS ../../shared/tools/peer.py scanpy {input} {output}"}
  scranpy: {command: "$PEERS ../../shared/tools/peer.py scranpy {input} {output}"}
  seurat: {labels: "../../shared/peers/labels/{dataset}.tsv.gz", column: seurat}
seeds: [0]
