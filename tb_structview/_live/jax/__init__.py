"""Records JAX models: Flax linen, NNX, Equinox, and functions of a tree of parameters."""
