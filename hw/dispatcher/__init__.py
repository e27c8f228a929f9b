"""The dispatcher: runs streams of work packets on the engines."""
