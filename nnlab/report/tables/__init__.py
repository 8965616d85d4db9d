"""The tables and summaries of a report, independent of the output format."""
