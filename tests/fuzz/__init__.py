"""Feeds the parsers that we wrote with damaged input, under a cap on time and memory. See docs/torture.md."""
