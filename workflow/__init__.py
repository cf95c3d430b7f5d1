"""Commands that chain the stages or stand beside them. Each module is imported by itself, to keep start-up short."""
