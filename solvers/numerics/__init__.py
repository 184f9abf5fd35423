"""The numerical methods behind our own solvers."""
