"""Replicates on disk: the chunks of a running job, and the histograms that a finished one keeps."""
