"""What trains the model: gradients, updates and slots."""
