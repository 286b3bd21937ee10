"""The 2020 census by name: fetched from the Census Bureau, rerun a county at a time, and kept in a cache."""
