"""Finding what broke or slowed a solver."""
