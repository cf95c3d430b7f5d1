"""One file for each thing that `--features` can name."""
