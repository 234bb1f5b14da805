"""What an input's genes are, from an offline table for human and mouse."""

import gzip
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib import resources
from itertools import compress
from typing import NamedTuple

import numpy as np

from cellsift.core.arrays import Mask, Positions, Texts

_ENSEMBL_VERSION = re.compile(r"^(ENS[A-Z]*G\d+)\.\d+$")
_ENSEMBL_ID = re.compile(r"ENS[A-Z]*G\d+")
_GENOME_PREFIX = re.compile(r"[^_]+_+|[^-]+-+")  # Seurat writes hyphens for underscores
_MARK_OF_A_REPEAT = re.compile(r"([-._]\d{1,2}|__CHR\w+)$")
_DATE = re.compile(
    r"0?(?P<day>\d{1,2})[-./ ]+(?P<month>MAR|SEP|DEC)T?([-./ ]+\d{2,4})?"
    r"|(?P<month_first>MAR|SEP|DEC)[-./ ]0?(?P<day_last>\d{1,2})",
    re.IGNORECASE,
)
_FAMILIES = {"MAR": "MARCH", "SEP": "SEPT", "DEC": "DEC"}
_NAMES_EXAMINED = 300
_CODING = ("coding", "mitochondrial", "ribosomal")

# Other vertebrates share many symbols with these two, but seldom this share of a whole list.
_RECOGNISED_SHARE = 0.5
_LONG_LIST = 280
_OF_MICE = re.compile(r"\dRIK$|^(GM\d{3}|ZFP\d{3}|OLFR\d|H2[-.][A-Z])", re.MULTILINE)
_MERE_ID = re.compile(r"ENS[A-Z]*G\d+[-.\d]*|\d+")


@dataclass(frozen=True)
class Genes:
    """One entry per gene in each array.

    Example:
        >>> cellsift.identify(["CD3E", "MT-CO1"]).of_type("mitochondrial")
        array([False,  True])
    """

    names: Texts
    """As in the input, made unique with a suffix where they repeat."""
    symbols: Texts
    """The current official symbol, or the input's name for a gene that is not in the table."""
    types: Texts
    """`coding`, `mitochondrial`, `ribosomal`, `immunoglobulin`, `noncoding` or `unknown`."""
    species: str | None
    """`human`, `mouse`, or None for any other and for genes without real names."""

    def __len__(self) -> int:
        return len(self.names)

    def take(self, positions: Positions | Mask) -> "Genes":
        """The genes at `positions`."""
        return Genes(
            self.names[positions], self.symbols[positions], self.types[positions], self.species
        )

    @property
    def protein_coding(self) -> Mask:
        """Which genes are coding, mitochondrial or ribosomal."""
        return self.of_type(*_CODING)

    def of_type(self, *types: str) -> Mask:
        """Which genes are of one of these `types`."""
        return np.fromiter(map(set(types).__contains__, self.types.tolist()), bool, len(self))

    def among(self, names: Sequence[str]) -> Mask:
        """Which genes are listed, by input name, symbol old or new, or Ensembl id, in any case."""
        wanted = {gene_key(name) for name in names}
        if self.species:
            facts = _facts(self.species)
            wanted |= {facts[name].symbol.upper() for name in wanted if name in facts}
        listed = np.zeros(len(self), bool)
        listed[[place for key in wanted for place in self._places.get(key, ())]] = True
        return listed

    def places_of(self, names: Sequence[str]) -> list[list[int]]:
        """For each of `names`, the genes that go by it: by input name, any symbol or Ensembl id."""
        facts = _facts(self.species) if self.species else {}
        found = []
        for key in map(gene_key, names):
            current = facts[key].symbol.upper() if key in facts else key
            found.append(self._places.get(key) or self._places.get(current, []))
        return found

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        keys = map(gene_key, self.names.tolist()), map(str.upper, self.symbols.tolist())
        for place, (name, symbol) in enumerate(zip(*keys, strict=True)):
            places.setdefault(name, []).append(place)
            if symbol != name:
                places.setdefault(symbol, []).append(place)
        return places

    @property
    def shown(self) -> Texts:
        """What to call each gene before the user: the input's name, unless that is a mere id."""
        return np.array(list(map(shown_name, self.names, self.symbols)), dtype=object)


def shown_name(name: str, symbol: str) -> str:
    """Choose what to call a gene in a figure or a message, so that users can find it in their data.

    Args:
        name: The input's name for the gene.
        symbol: Its current symbol.

    Returns:
        The name, unless that is a mere id. Then the symbol.

    Example:
        >>> cellsift.shown_name("ARNTL", "BMAL1"), cellsift.shown_name("ENSG00000133794", "BMAL1")
        ('ARNTL', 'BMAL1')
    """
    return symbol if _MERE_ID.fullmatch(name) else name


def other_names(genes: Genes) -> list[list[str]]:
    """For each gene, every name that `places_of` knows it by: the input's, its symbols and its id."""
    known: dict[str, list[str]] = {symbol: [] for symbol in genes.symbols}
    for name, fact in _facts(genes.species).items() if genes.species else ():
        if fact.symbol in known:
            known[fact.symbol].append(name)
    pairs = zip(genes.names, genes.symbols, strict=True)
    return [list(dict.fromkeys([name, symbol, *known[symbol]])) for name, symbol in pairs]


class _Fact(NamedTuple):
    symbol: str
    type: str


def identify(names: Sequence[str], ids: Sequence[str] | None = None) -> Genes:
    """Look up human or mouse genes, by symbol (current or previous) or by Ensembl id.

    A name is also known behind a genome's prefix, with the suffix that made it unique, with R's
    dots for hyphens, and as the date that a spreadsheet made of it. Where the names are symbols,
    they alone give the types, so that a run keeps the same genes with ids or without.

    Args:
        names: The input's name for each gene.
        ids: Each gene's id, if the input has them.

    Returns:
        The genes with their symbols, types and species.

    Example:
        >>> cellsift.identify(["CD3E", "HLA.DRA", "7-Sep", "LYZ", "CD14"]).symbols.tolist()
        ['CD3E', 'HLA-DRA', 'SEPTIN7', 'LYZ', 'CD14']
    """
    named_species, bare = _species_and_bare_names(names)
    species = _species(ids) if ids is not None and are_ensembl_ids(ids) else named_species
    facts = _facts(species) if species else {}
    found = [_look_up(name, facts) for name in bare]
    if ids is not None:
        matches = map(_ENSEMBL_ID.search, ids)
        by_id = (facts[match[0]] if match and match[0] in facts else None for match in matches)
        found = [
            _reconciled(*pair, names_decide=named_species == species)
            for pair in zip(found, by_id, strict=True)
        ]
    return Genes(
        np.array(made_unique(names), dtype=object),
        np.array([fact.symbol for fact in found], dtype=object),
        np.array([fact.type for fact in found], dtype=object),
        species,
    )


def examples_of(names: Sequence[str]) -> list[str]:
    """A few hundred names from all over a list, which are enough to tell what it holds."""
    return list(names[:: len(names) // _NAMES_EXAMINED + 1])


def species_of(names: Sequence[str], ids: Sequence[str] | None = None) -> str | None:
    """As `identify(names, ids).species`, from some of the names."""
    return _species_by_examples(tuple(examples_of(names)), tuple(examples_of(ids or ())))


@lru_cache(8)
def _species_by_examples(names: tuple[str, ...], ids: tuple[str, ...]) -> str | None:
    return _species(ids) if are_ensembl_ids(ids) else _species_and_bare_names(names)[0]


def symbols_of(names: Sequence[str], species: str | None) -> list[str]:
    """The current symbol of each name that the species is known to have, and otherwise the name."""
    facts = _facts(species) if species else {}
    return [_look_up(name, facts).symbol for name in names]


def are_ensembl_ids(names: Sequence[str]) -> bool:
    examples = examples_of(names)
    return 2 * sum(bool(_ENSEMBL_ID.search(name.upper())) for name in examples) > len(examples)


def is_known_gene(name: str, species: str | None) -> bool:
    """Whether the species, or with None either of the two, has a gene of this symbol or id."""
    if species:
        return name.upper() in _facts(species)
    return is_known_gene(name, "human") or is_known_gene(name, "mouse")


@lru_cache(8)  # samples mostly share their genes
def share_of_symbols(names: tuple[str, ...]) -> float:
    """The share of the names that are human or mouse symbols."""
    bare = (name for name in _without_prefix(names) if not _ENSEMBL_ID.match(name))
    return sum(is_known_gene(name, None) for name in bare) / max(len(names), 1)


def is_date(name: str) -> bool:
    """Whether a name is what a spreadsheet makes of SEPT7, MARCH1 or DEC1."""
    return bool(_DATE.fullmatch(name))


def _look_up(name: str, facts: Mapping[str, _Fact]) -> _Fact:
    if name.upper() in facts:
        return facts[name.upper()]
    if not facts:
        return _Fact(name, "unknown")
    if date := _DATE.fullmatch(name):
        return _from_date(date, facts)
    found = (facts[key] for key in _other_spellings(gene_key(name)) if key in facts)
    return next(found, _Fact(name, "unknown"))


def _other_spellings(key: str) -> Iterator[str]:
    yield key
    yield key.partition("|")[0]  # BD Rhapsody adds the transcript
    if ensembl := _ENSEMBL_ID.search(key):
        yield ensembl[0]
    hyphenated = key.replace(".", "-")
    yield hyphenated
    if key[:1] == "X" and key[1:2].isdigit():  # R's prefix for a name that begins with a digit
        yield key[1:]
    yield _MARK_OF_A_REPEAT.sub("", hyphenated)


def _from_date(date: re.Match[str], facts: Mapping[str, _Fact]) -> _Fact:
    month, day = (date["month"] or date["month_first"]).upper(), date["day"] or date["day_last"]
    if month == "MAR" and day in ("1", "2"):  # MARC1 and MARCH1 became the same date
        return _Fact(date[0], "coding")
    fact = facts.get(_FAMILIES[month] + day) or facts.get(month + day)
    fact = fact or (facts["SELENOF"] if (month, day) == ("SEP", "15") else None)
    return fact or _Fact(date[0], "unknown")


def _reconciled(by_name: _Fact, by_id: _Fact | None, names_decide: bool) -> _Fact:
    if by_id is None or by_id == by_name:
        return by_name
    # Some references call these ND1 or COX1, and quality control cannot do without them.
    if names_decide and by_id.type != "mitochondrial":
        return _Fact(by_id.symbol, by_name.type)
    return by_id


def _species_and_bare_names(names: Sequence[str]) -> tuple[str | None, Sequence[str]]:
    if species := _species(names):
        return species, names
    bare = _without_prefix(names)
    species = None if bare is names else _species(bare)
    return species, bare if species else names


def _without_prefix(names: Sequence[str]) -> Sequence[str]:
    """Without the `GRCh38_` that a reference of two species puts before every name."""
    prefix = _GENOME_PREFIX.match(names[0]) if len(names) > 1 else None
    if prefix and all(name.startswith(prefix[0]) for name in names):
        return [name[prefix.end() :] for name in names]
    return names


def _species(names: Sequence[str]) -> str | None:
    enough = _RECOGNISED_SHARE * len(names)
    keys = [name.upper().partition("__CHR")[0].partition("|")[0] for name in names]
    if are_ensembl_ids(names):
        by_prefix = {"human": "ENSG0", "mouse": "ENSMUSG0"}.items()
        hits = {name: sum(prefix in each.upper() for each in names) for name, prefix in by_prefix}
        best = max(hits, key=hits.__getitem__)
        return best if hits[best] > 0.9 * sum(hits.values()) and hits[best] > enough else None
    # Most symbols differ between the two only by case: CD3E and Cd3e. Zebrafish writes cd3e.
    if sum(name[:1].islower() for name in names) > enough:
        return None
    candidates = ["mouse"]
    if sum(name.isupper() for name in names) > enough:
        if _is_plainly_human(keys):  # the mouse's table is slow to load
            return "human"
        candidates = ["human", "mouse"]
    hits = {species: _facts(species).count_known(keys) for species in candidates}
    best = max(hits, key=hits.__getitem__)
    return best if hits[best] > enough else None


def _is_plainly_human(keys: Sequence[str]) -> bool:
    """A long list of mostly human symbols, with hardly any that could be the mouse's own."""
    if len(keys) <= _LONG_LIST or _OF_MICE.search("\n".join(keys)):
        return False
    human = _facts("human")
    others = [key for key in keys if key not in human]
    # Clones, such as AC004556.1 and RP11-34P13, are not letters and digits alone.
    like_symbols = sum(map(str.isalnum, others))
    return len(others) < _RECOGNISED_SHARE * len(keys) and like_symbols < 0.02 * len(keys)


def gene_key(name: str) -> str:
    """A name or id without its case and its Ensembl version."""
    key = name.strip().upper()
    return _ENSEMBL_VERSION.sub(r"\1", key) if key.startswith("ENS") else key


def made_unique(names: Sequence[str]) -> list[str]:
    """With the suffixes that AnnData's `var_names_make_unique` gives."""
    taken, last_suffix, unique = set(names), dict[str, int](), []
    if len(taken) == len(names):
        return list(names)
    for name in names:
        candidate = name
        if name in last_suffix:
            while candidate in taken:
                last_suffix[name] += 1
                candidate = f"{name}-{last_suffix[name]}"
            taken.add(candidate)
        last_suffix.setdefault(name, 0)
        unique.append(candidate)
    return unique


class _Facts(Mapping[str, _Fact]):
    """One species' facts, under every upper-case name that a gene goes by.

    Every run starts by building these, so it is done a column at a time.
    """

    def __init__(self, species: str) -> None:
        packed = resources.files("cellsift.core").joinpath(f"{species}_genes.tsv.gz").read_bytes()
        fields = gzip.decompress(packed).decode().replace("\n", "\t").split("\t")[4:-1]
        self._symbols, self._types, ids, previous = (fields[column::4] for column in range(4))
        rows = list(range(len(ids)))
        self._rows = dict(zip(map(str.upper, self._symbols), rows, strict=True))
        for row in compress(rows, previous):
            for name in previous[row].upper().split():
                self._rows[name] = row
        self._rows.update(compress(zip(ids, rows, strict=True), ids))

    def __getitem__(self, name: str) -> _Fact:
        row = self._rows[name]
        return _Fact(self._symbols[row], self._types[row])

    def __contains__(self, name: object) -> bool:
        return name in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def count_known(self, names: Iterable[str]) -> int:
        return sum(map(self._rows.__contains__, names))


@cache
def _facts(species: str) -> _Facts:
    return _Facts(species)
