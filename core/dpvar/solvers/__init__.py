"""Steps B and C for one parent: the kernel where it applies, and HiGHS for everything."""
