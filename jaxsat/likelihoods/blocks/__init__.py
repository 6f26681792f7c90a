"""The primaries and their secondaries, packed into blocks that read the tables."""
