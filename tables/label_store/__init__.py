"""People's labels on disk: the table that they edit, and the history that nothing rewrites."""
