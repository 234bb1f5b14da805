import numpy as np
from pydantic import Field

from cellsift import Embedding, Integrator, Labels, Notes

_CELLS_PER_CLUSTER = 30  # Harmony's own rule; it needs two clusters to work with


class Harmony(Integrator):
    """Harmony (Korsunsky et al. 2019), by harmonypy, on the column that `--batch-key` names."""

    name = "harmony"

    theta: float = Field(2, ge=0)
    """Larger mixes the batches more forcefully."""
    sigma: float = Field(0.2, gt=0)
    """The width of its soft clusters. Harmony's own 0.1 cannot bridge batches that lie far apart."""
    rounds: int = Field(10, ge=1)
    """The most rounds of clustering and correction."""

    def run(
        self, embedding: Embedding, batch: Labels, rng: np.random.Generator, notes: Notes
    ) -> Embedding:
        import harmonypy
        import pandas as pd

        if len(np.unique(batch)) < 2:
            notes.notice("Harmony was skipped: the cells are all of one batch.")
            return embedding
        if len(batch) < 1.5 * _CELLS_PER_CLUSTER:
            notes.notice("Harmony was skipped: there are too few cells.")
            return embedding
        corrected = harmonypy.run_harmony(
            np.array(
                embedding.coordinates.T
            ),  # the way round that harmonypy assumes if it is square
            pd.DataFrame({"batch": batch}),
            "batch",
            theta=self.theta,
            sigma=self.sigma,
            epsilon_harmony=1e-4,  # the published tolerance; harmonypy's own stops too soon
            max_iter_harmony=self.rounds,
            random_state=int(rng.integers(2**31)),
            verbose=False,
            ncores=1,
        )
        return Embedding(np.asarray(corrected.Z_corr, np.float32), embedding.loadings)
