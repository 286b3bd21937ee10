"""The 2020 census's production runs, for whatever part of their output was uploaded."""
