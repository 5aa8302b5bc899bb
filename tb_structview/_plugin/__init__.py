"""The Structure tab's backend. TensorBoard imports `loader` at every start."""
