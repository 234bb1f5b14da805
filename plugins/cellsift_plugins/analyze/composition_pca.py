from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
from pydantic import Field

from cellsift import Analyzer, Column, Findings, Floats, Mask, Notes, Table, pl
from cellsift_plugins._shared.lazy import Figure, Series, pd
from cellsift_plugins.analyze import _abundance as abundance
from cellsift_plugins.analyze._designs import subjects_of
from cellsift_plugins.analyze._sample_tests import fdr, spearman

_TITLE = "Composition PCA"
_MOST_SAMPLES_NAMED = 60


class CompositionPca(Analyzer):
    """Principal components of the samples' composition, and how they follow clinical variables.

    Clusters are centred and scaled, with no log. Each component is turned to rise with the first
    clinical variable. Leaving out each sample in turn shows how stable the loadings are.
    """

    name = "composition_pca"

    denominator: abundance.Denominator = "type"
    """Cells per million of the major type, of the clusters in the set, or of all cells."""
    components: int = Field(2, ge=1)
    """The number of components to report for each set of clusters."""
    each_type: bool = True
    """Whether each major type is a set, beside the set `all`."""
    types: tuple[str | int, ...] = ()
    """Major types to take together, as the set `chosen`."""
    variables: tuple[Column, ...] = ()
    """The clinical variables. By default, every column that has an order."""

    def run(
        self,
        composition: Table,
        states: Table,
        clinical: Table,
        notes: Notes,
        groups: Series | None = None,
        covariates: Table | None = None,
    ) -> Findings:
        unordered = [name for name in self.variables if name not in clinical]
        if unordered:
            notes.notice(
                f"These variables have no order, and are left out: {', '.join(unordered)}."
            )
        clinical = clinical[[name for name in self.variables or clinical if name in clinical]]
        subjects = subjects_of(covariates)
        parts = defaultdict(list)
        flat = []
        for name, members in self._sets(states).items():
            found = list(self._fit(composition, states, members, clinical, subjects, notes))
            if not found:
                flat.append(name)
            for kind, table in found:
                table.insert(0, "set", name)
                parts[kind].append(table)
        if flat:
            notes.notice(
                f"No PCA of {', '.join(flat)}: it needs clusters that vary over 3 samples."
            )
        if not parts:
            return Findings(_TITLE, "There is too little variation for a PCA.")
        tables = {kind: pd.concat(each, ignore_index=True) for kind, each in parts.items()}
        lead = tables["variance"].iloc[0]
        summary = "There is no clinical variable to correlate."
        if "clinical" in tables:
            tests = tables.pop("clinical")
            tests = tests.assign(fdr=fdr(tests["p"])).sort_values("p", kind="stable")
            tables = {"clinical": tests} | tables
            if tests["p"].notna().any():
                lead = tests.iloc[0]
                summary = (
                    f"Of {tests['p'].count()} correlations, the strongest is of PC{lead['component']} "
                    f"of {lead['set']} with {lead['variable']}: rho {lead['rho']:.2f}, "
                    f"FDR {lead['fdr']:.2g}."
                )
                if lead["samples"] < 5:
                    notes.notice(
                        "Under five samples are too few for a correlation to be significant."
                    )
        scores = tables["scores"]
        is_drawn = scores["set"].eq(lead["set"]) & scores["component"].eq(lead["component"])
        tables["scores"] = pd.concat([scores[is_drawn], scores[~is_drawn]], ignore_index=True)
        draw = partial(_draw, tables, lead, self.denominator, clinical, groups)
        return Findings(_TITLE, summary, tables, {"component": draw})

    def _sets(self, states: Table) -> dict[str, Mask]:
        sets = {"chosen": abundance.of_types(states, self.types)} if self.types else {}
        sets["all"] = abundance.of_types(states, ())
        if self.each_type and states["type"].nunique() > 1:
            sets |= {f"type:{t}": abundance.of_types(states, [t]) for t in states["type"].unique()}
        return sets

    def _fit(
        self,
        composition: Table,
        states: Table,
        members: Mask,
        clinical: Table,
        subjects: Series | None,
        notes: Notes,
    ) -> Iterator[tuple[str, Table]]:
        def proportions(denominator: abundance.Denominator) -> Floats:
            pools = abundance.pools_of(states, denominator, members)
            return abundance.per_million(composition.to_numpy(float), pools)[:, members]

        values = proportions(self.denominator)
        present = ~np.isnan(values).all(axis=1)
        if present.sum() < 3 or members.sum() < 2:
            return
        if np.isnan(values).any():
            notes.notice(
                "Some samples lack a major type. They have no score in that type's own PCA, and "
                "stand at the mean of its clusters in any other."
            )
        scores = np.full((len(values), self.components), np.nan)
        fitted, variance, loadings = abundance.principal_components(
            values[present], self.components
        )
        scores[present, : len(loadings)] = fitted
        for axis, score in zip(loadings, scores.T, strict=False):
            if clinical.shape[1] and spearman(score, clinical.iloc[:, 0].to_numpy())[1] < 0:
                axis *= -1
                score *= -1
        clusters = states.loc[members, ["cluster", "name", "type"]]
        for index, axis in enumerate(loadings):
            key = {"component": index + 1}
            score = scores[:, index]
            yield "scores", pd.DataFrame(key | {"sample": composition.index, "score": score})
            table = pd.DataFrame({**key, **clusters, "loading": axis})
            yield "loadings", table.sort_values("loading", ascending=False, kind="stable")
            yield "variance", pd.DataFrame([key | {"share": variance[index]}])
            if clinical.shape[1]:
                rows = [
                    (index + 1, name, *spearman(*_independent(score, x.to_numpy(), subjects)))
                    for name, x in clinical.items()
                ]
                columns = ["component", "variable", "samples", "rho", "p", "p_by_t"]
                yield "clinical", pd.DataFrame(rows, columns=columns)
        both: list[abundance.Denominator] = [self.denominator, "type", "all"]
        for denominator in dict.fromkeys(both):
            refits = abundance.left_out_loadings(proportions(denominator)[present], loadings)
            for index, axis in enumerate(loadings):
                key = {"component": index + 1}
                spread = {"mean": refits[:, index].mean(0), "sd": refits[:, index].std(0, ddof=1)}
                columns_of = {**key, "denominator": denominator, **clusters, "loading": axis}
                yield "stability", pd.DataFrame(columns_of | spread)


def _independent(score: Floats, variable: Floats, subjects: Series | None) -> tuple[Floats, Floats]:
    """Donors' means, if the variable describes donors: their second samples are no more evidence."""
    if subjects is not None:
        donors = pd.DataFrame({"score": score, "variable": variable}).groupby(
            subjects.factorize()[0]
        )
        if donors["variable"].nunique().max() == 1:
            return donors["score"].mean().to_numpy(), donors["variable"].mean().to_numpy()
    return score, variable


def _draw(
    tables: dict[str, Table],
    lead: Series,
    denominator: str,
    clinical: Table,
    groups: Series | None,
    figure: Figure,
) -> None:
    def rows(kind: str, component: int = lead["component"]) -> Table:
        table = tables[kind]
        return table[table["set"].eq(lead["set"]) & table["component"].eq(component)]

    def label(component: int) -> str:
        return f"PC{component} ({rows('variance', component)['share'].iloc[0]:.0%})"

    figure.set_size_inches(11, 3.8)
    figure.suptitle(f"Clusters: {pl.short(lead['set'])}", fontsize=9)
    score = rows("scores")["score"].to_numpy()
    other = 2 if lead["component"] == 1 else 1
    against = {label(other): rows("scores", other)["score"]} if len(rows("scores", other)) else {}
    if "variable" in lead:
        variable: str = lead["variable"]
        against[pl.short(variable)] = clinical[variable]
    *scatters, bars = figure.subplots(1, len(against) + 1, squeeze=False)[0]
    for axes, (name, y) in zip(scatters, against.items(), strict=True):
        pl.scatter_samples(axes, score, y.to_numpy(), groups, legend=axes is scatters[0])
        axes.set(xlabel=label(lead["component"]), ylabel=name)
        if len(score) <= _MOST_SAMPLES_NAMED:
            for sample, *place in zip(rows("scores")["sample"], score, y, strict=True):
                axes.annotate(
                    pl.short(sample, 16), place, (3, 3), textcoords="offset points", size=6
                )
    stability = rows("stability")
    stability = stability[stability["denominator"] == denominator]
    top = stability.loc[stability["loading"].abs().nlargest(20).index].sort_values("loading")
    bars.barh(range(len(top)), top["loading"], color="#b8c4d0")
    bars.errorbar(top["mean"], range(len(top)), xerr=top["sd"], fmt=".", color="black", lw=0.8)
    pl.name_ticks(bars.yaxis, top["name"])
    bars.set_xlabel("loading; leave-one-out mean and sd")
