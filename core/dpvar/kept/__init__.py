"""Answers from stored replicates, kept by a job or made elsewhere. Nothing here runs a mechanism."""
