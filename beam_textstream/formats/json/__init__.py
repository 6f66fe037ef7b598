"""JSON records, one a line or in a document."""
