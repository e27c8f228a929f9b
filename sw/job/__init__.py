"""Jobs: WQEs of any origin, with the memory and QPs that they need. docs/jobs.md has the format."""
