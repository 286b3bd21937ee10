"""What a report calls its data. A census table is known by what it counts, whatever its file was called."""

from collections.abc import Collection

from dpvar.census.products import DHC, PL, PRESETS, TABLES, TENURE_PRESET, UNITS_PRESET
from dpvar.reports.labels import attribute_label
from dpvar.reports.wording import listing
from dpvar.summary import ReleaseSummary


def census_tables(release: ReleaseSummary, variables: Collection[str] = ()) -> str | None:
    """Such as "table P2 of the 2020 Census's redistricting file (P.L. 94-171)". None for any other data.

    Only `variables` give a number. An upload does not remember its own, and several tables can have the same
    categories: race is P1 of the redistricting file, and P3 and P8 of DHC.
    """
    if release.preset not in PRESETS:
        return None
    if names := list(dict.fromkeys(variable.split("_")[0] for variable in variables)):
        # Where both products use a number, a query means the redistricting file's.
        of_products = {PL: [name for name in names if (PL, name) in TABLES]}
        of_products[DHC] = [name for name in names if name not in of_products[PL]]
        return ", and ".join(
            f"table{'s' * (len(own) > 1)} {listing(own)} of the 2020 Census's "
            + product.name.removeprefix("the ")
            for product, own in of_products.items()
            if own
        )
    counted = "housing" if release.preset in (UNITS_PRESET, TENURE_PRESET) else "population"
    labels = [attribute_label(attribute.name) for attribute in release.attributes]
    by = [label if label.startswith("Hispanic") else label[0].lower() + label[1:] for label in labels]
    return f"the 2020 Census's table of {counted}" + (f" by {listing(by)}" if by else "")
