"""Writes demo_logs/ with TensorFlow: `python -m scripts.demo`."""
