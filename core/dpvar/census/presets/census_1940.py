"""The 2019 TopDown code's settings for the 1940 census, which the talk's experiments used."""

from collections.abc import Sequence

from dpvar.census.presets.adaptation import Expansion, Preset, solved_levels, topdown, unit_bounds
from dpvar.errors import InputError
from dpvar.release.schema import Attribute, Schema
from dpvar.release.tree import Tree
from dpvar.spec.mechanism import PresetSpec
from dpvar.spec.release import ROOT, AttributeSpec, ReleaseSpec
from dpvar.spec.topdown import TopDownSpec

LEVELS = ("state", "county", "district")
STATES = 49
HOUSEHOLD_CAP, GROUP_QUARTERS_CAP = 99, 99_999


def expand(
    spec: ReleaseSpec, preset: PresetSpec, schema: Schema, tree: Tree, columns: Sequence[str]
) -> Expansion:
    if tree.leaf_depth > len(LEVELS):
        message = f"census-1940 has three levels beneath the nation, but got {tree.leaf_depth}."
        raise InputError.at("levels", f"{message} Add up the lower ones, or write out a `topdown`.")
    warnings = ["The talk gives no budget shares, so these are the ones in the Bureau's 2019 code."]
    # Enumeration districts go by many names, so whatever lies beneath the county is taken to be one.
    lowest = tree.levels[-1] if tree.levels[-1] not in (ROOT, *LEVELS) else LEVELS[-1]
    levels = solved_levels(spec, tree, (*LEVELS[:-1], lowest), STATES, warnings)
    mechanism = _mechanism(preset, schema, levels, columns, warnings)
    return Expansion(mechanism, schema, levels[0], warnings)


def describe() -> Preset:
    names = ("hhgq", "voting_age", "hispanic", "citizen", "race")
    schema = Schema(tuple(Attribute(name, ("household",)) for name in names))
    preset = PresetSpec(type="preset", name="census-1940", epsilon=1)
    return Preset(
        name="census-1940",
        description=(
            "The 2019 TopDown code's settings for the 1940 census. It needs `epsilon` (shown here at 1), and "
            "takes any attributes. Columns of `geographies` named `<hhgq category>_units` give bounds."
        ),
        levels=list(LEVELS),
        attributes=[AttributeSpec(name=name) for name in names],
        mechanism=_mechanism(preset, schema, [ROOT, *LEVELS], ["household_units"], []),
    )


def _mechanism(
    preset: PresetSpec, schema: Schema, levels: list[str], columns: Sequence[str], warnings: list[str]
) -> TopDownSpec:
    hhgq = [name for name in schema.names if name == "hhgq"]
    types = schema.attributes[schema.names.index("hhgq")].categories if hhgq else ("household",)
    household = "household" if "household" in types else types[0]
    if not hhgq:
        warnings.append(
            "There is no hhgq axis, so everyone is in a household, and `hhgq` measures the total."
        )
    elif household != "household":
        warnings.append(
            f'No hhgq category is called "household", so the first, "{household}", stands for it.'
        )
    bounds = [
        {
            "column": f"{kind}_units",
            "where": {name: [kind] for name in hhgq},
            "lower": 1,
            "upper": HOUSEHOLD_CAP if kind == household else GROUP_QUARTERS_CAP,
        }
        for kind in types
    ]
    return topdown(
        preset,
        levels,
        dict.fromkeys(levels, "1/4"),
        noise="geometric",
        epsilon=preset.epsilon,
        measurements=[
            {"name": "detailed", "by": list(schema.names), "share": 0.1},
            {"name": "hhgq", "by": hhgq, "share": 0.225},
            {"name": "other_attributes", "by": [n for n in schema.names if n != "hhgq"], "share": 0.675},
        ],
        bounds=unit_bounds(bounds, preset, columns, warnings),
    )
