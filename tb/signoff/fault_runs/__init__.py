"""One seeded run with a fault in it, and its verdict."""
