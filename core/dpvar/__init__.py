"""Error bars for differentially private counts."""
