"""From tables to a task's data set: its items, their splits and their labels."""
