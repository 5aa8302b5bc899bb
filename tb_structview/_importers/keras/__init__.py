"""Imports the model JSON of Keras 1 to 3, tf-keras and TensorFlow.js. No code in it is run."""
