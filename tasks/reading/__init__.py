"""From files as people publish and save them to tables, columns, images and labels."""
