"""One HTML file that is the whole viewer."""
