"""Questions to replicates that are stored in full. Nothing here runs a mechanism of ours."""
