"""The NMC: transfers, numerics, errors, rates and sleep."""
