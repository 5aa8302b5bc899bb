"""The Looms of TensorFlow Fold."""
