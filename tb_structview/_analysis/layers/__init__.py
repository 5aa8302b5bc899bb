"""Groups weights into layers, and finds the sites that apply them."""
