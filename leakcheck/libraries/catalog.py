"""Every library's entries in one catalog."""

from collections.abc import Iterable

from leakcheck.domain.models import Facts, Kind
from leakcheck.libraries import boosting, extensions, folders, keras, seeds, sklearn, storage, torch, trainers, tuners
from leakcheck.libraries.context import Catalog
from leakcheck.libraries.learning import building, protocol, splits
from leakcheck.libraries.python import builtins, deferred, options, records, reflection, strings
from leakcheck.libraries.tables import (
    arrays,
    computing,
    frames,
    grouping,
    polars,
    sampling,
    selection,
    statistics,
    time_order,
)

# Where a name's import is missing, the first of these that has it is meant.
LIBRARIES = (
    builtins, reflection, deferred, records, sklearn, arrays, frames, selection, computing, grouping, polars, sampling,
    statistics, time_order, strings, options, seeds, storage, folders, boosting, keras, torch, trainers, tuners,
    extensions,
)  # fmt: skip
PREPARING = """
read_csv read_parquet fit_resample fillna bfill interpolate shift rolling groupby sample median std DataLoader dropna"""
USER_FACTS = {
    "transformers": sklearn.MIXING,
    "supervised-transformers": sklearn.SUPERVISED,
    "stateless-transformers": sklearn.STATELESS,
    "samplers": Facts(Kind.SAMPLER, copies=True),
}


def build(entries: Iterable[tuple[str, str]] = ()) -> Catalog:
    """`entries` are the user's: pairs of a key of the settings and a dotted name."""
    catalog = Catalog()
    for library in LIBRARIES:
        library.register(catalog)
    catalog.topics.update(dict.fromkeys(protocol.FITS | protocol.FITS_AND_APPLIES, "trains"))
    catalog.topics.update(dict.fromkeys(protocol.PREDICTS | protocol.SCORES, "scores"))
    steps = [
        name
        for library in catalog.libraries.values()
        for name, entry in library.items()
        if entry.facts and entry.facts.kind in (Kind.STEP, Kind.SAMPLER)
    ]
    catalog.topics = (
        dict.fromkeys([*steps, *PREPARING.split()], "prepares") | catalog.topics | {"fit_transform": "prepares"}
    )
    for key, name in entries:
        own = Catalog()
        if key in USER_FACTS:
            building.classes(own, "user", "it", USER_FACTS[key])
        else:
            own.function("user", "it", "*arrays", splits.split_arrays)
            catalog.topics[name.rpartition(".")[2]] = "divides"
        catalog.overrides[name] = own.libraries["user"]["it"]
    return catalog
