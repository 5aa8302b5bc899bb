"""See a logged graph as the model its author wrote, and what changed between two graphs."""
