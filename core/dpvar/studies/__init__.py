"""Studies: the error estimates of simulated releases, held against a known truth."""
