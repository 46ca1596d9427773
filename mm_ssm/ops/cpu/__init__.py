"""What the Numba back ends share: vectors, a matrix product, compiling and threads."""
