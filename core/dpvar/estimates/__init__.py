"""From a query's answers to its rows: errors, intervals and flags."""
