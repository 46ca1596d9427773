"""A regular package, or an installed one of this name would hide it from the processes that tests start."""
