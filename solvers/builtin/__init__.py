"""One module for each built-in solver, whose `solve` is the solver."""
