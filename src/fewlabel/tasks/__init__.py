"""What is being learned: its targets, its losses and its metrics."""
