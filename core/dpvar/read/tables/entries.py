"""What every layout of counts comes down to."""

from dataclasses import dataclass, field

from dpvar.arrays import Floats, Ints
from dpvar.read.tables.column import Column
from dpvar.read.tables.places import Places
from dpvar.spec.release import AttributeSpec


@dataclass(frozen=True, eq=False)
class Entries:
    """Counts, each with a geography and a category for every attribute, and a way back to its field."""

    layout: str
    """What was recognised, for people to read."""
    places: Places
    attributes: tuple[AttributeSpec, ...]
    labels: tuple[Column, ...]
    """For each attribute, each entry's category."""
    label_columns: tuple[str | None, ...]
    values: Floats | None
    """Each entry's count, NaN where it has a problem; or None if each entry is one person."""
    value_columns: Column | str | None = None
    """The column of the counts, or that of each one."""
    rows: Ints | None = None
    """Each entry's row in the sheet; None if entries and rows are the same."""
    is_census: bool = False
    details: dict[str, Column] = field(default_factory=dict)
    """Names, housing units and so on, for each place."""
    universe: dict[str, list[str]] = field(default_factory=dict)
    """The categories that the counts are confined to, where the file shows that they are not of everyone."""

    def __len__(self) -> int:
        return self.places.sheet.rows if self.rows is None else len(self.rows)

    @property
    def add_up(self) -> bool:
        """Whether several entries for one cell are in the layout's nature."""
        return self.is_census or self.values is None

    def row(self, entry: int) -> int:
        return entry if self.rows is None else int(self.rows[entry])

    def value_column(self, entry: int) -> str | None:
        return self.value_columns[entry] if isinstance(self.value_columns, Column) else self.value_columns

    def place_of_entries(self) -> Ints:
        return self.places.of_row if self.rows is None else self.places.of_row[self.rows]
