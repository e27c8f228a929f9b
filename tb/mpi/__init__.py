"""One `native` simulation over the processes of an MPI job. docs/scale.md says how it works."""
