"""Questions to the census by name, as the command asks them."""

from dpvar.by_name.asked import lines_named
from dpvar.by_name.census import DEFAULT_SEED, run_spec
from dpvar.by_name.questions import ask
from dpvar.by_name.state import Fetching

REPLICATES = 25
NUMBERS = ["value", "moe", "lower", "upper", "std_error", "bias", "rmse"]


def asked(name=None, variables=None, *, table=None, replicates=REPLICATES, fetching=None, **where):
    spec, lines = run_spec(replicates, DEFAULT_SEED), lines_named(table, variables)
    return ask(name, lines, spec, fetching or Fetching(), **where).table.to_pandas()
