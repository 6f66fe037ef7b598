"""Lists files and reads ranges of one version of them, wherever they are kept."""
