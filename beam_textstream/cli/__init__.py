"""The `beam-textstream` command."""
