"""Jobs as plain computations: plan, run chunks of replicates, reduce."""
