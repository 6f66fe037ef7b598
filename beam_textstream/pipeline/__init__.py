"""The Beam side: composites, their DoFns, and the restriction that the runner splits."""
