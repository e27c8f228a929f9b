"""Several ranks of RTL, driven through `Cluster` and the driver as a user would."""
