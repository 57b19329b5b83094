"""The one training loop, with its schedules, validation and checkpoints."""
