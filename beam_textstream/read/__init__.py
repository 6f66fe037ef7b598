"""FileRange ► Batch: whole records, with their positions."""
