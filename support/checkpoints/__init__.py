"""Pretrained weights: what is known of the published ones, and finding, downloading and loading any."""
