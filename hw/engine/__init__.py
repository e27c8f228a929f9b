"""The message engine: it fetches, checks, orders and issues the WQEs of subgraphs."""
