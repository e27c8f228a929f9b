"""The doorbell unit: the link's rules, capacity, fairness, timing and sleep."""
