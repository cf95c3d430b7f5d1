"""OFA (Wang et al., 2022) in plain PyTorch, reading the published checkpoint folders."""
